"""Requests about nothing in particular.

What they have in common is what every request has in common: its language, its politeness and its little
words. Taking that away leaves the subject, even in a catalogue too small to show what is common.
"""

ENGLISH = (
    "Can you help me with this?",
    "I want to know more about it",
    "please show me what you have",
    "what is going on with my thing",
    "I need to get this done today",
    "how do I do that",
    "Could you tell me where it is?",
    "is there a way to find out",
    "give me the one from last time",
    "I would like to have another",
    "when will it be ready for me",
    "why is it like that",
    "do you know how many there are",
    "let me see the other one",
    "I'm looking for something for my friend",
    "check it for me now, please",
    "Get the details of a given item.",
    "This tool provides information based on the specified input.",
    "The river runs past an old stone wall.",
    "She painted the fence green on a windy afternoon.",
    "Copper is softer than iron.",
    "my neighbour keeps bees and two goats",
    "The committee argued about the poem for an hour.",
    "Who was standing at the top of the stairs?",
)

CHINESE = (
    "能帮我弄一下这个吗",
    "我想了解一下情况",
    "请给我看看都有什么",
    "我的那个东西怎么样了",
    "我今天需要把这事办了",
    "这个要怎么做呢",
    "你能告诉我它在哪里吗",
    "有没有办法知道啊",
    "把上次的那个给我",
    "我要再来一个",
    "什么时候可以好",
    "为什么会是这样的",
    "你知道一共有多少吗",
    "帮我看下另外一个吧",
    "我想给朋友找点东西",
    "麻烦现在帮我查一下是不是",
    "查询指定项目的详细信息。",
    "根据用户提供的内容返回相应结果，适用于一般情形。",
    "河水从一道老石墙边流过。",
    "她在刮风的下午把篱笆刷成了绿色。",
    "铜比铁软一些。",
    "我邻居养了蜜蜂和两只山羊",
    "大家为一首诗争论了一个小时。",
    "刚才站在楼梯上的人是谁",
)
