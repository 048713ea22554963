"""Everyday Chinese and English, with the formal words that descriptions use for them.

What people say and what developers write share few words, and a small model bridges only part of the gap.
"""

import re

_CHINESE = {
    # Buying and selling
    "订单": "单子 这单 那单 下单 单号",
    "购买": "买过 买了 买的 拍下 拍了 拍的 入手 剁手",
    "商品": "宝贝 货品",
    "选购商品": "想买 挑个 挑一 有没有卖 卖不卖 卖吗 种草",
    "价格": "多少钱 几块钱 价钱 啥价 什么价 贵不贵 便宜",
    "库存": "有货 没货 现货 存货 卖完 卖光 抢光 断货 断码 还剩",
    "补货到货": "上新 上架 来货 再有",
    "优惠券": "红包 代金券 折扣券 满减 的券 张券 领券",
    "优惠": "打折 折扣 便宜点 划算 省钱",
    "积分": "多少分 攒分 攒了 攒的",
    "会员等级": "金卡 银卡 钻石卡 vip 几级",
    "门店": "实体店 店里 店面 铺子 专柜 网点",
    "营业时间": "开门 关门 打烊 开到几点",
    "自行提货": "自提 自取 去拿 去取",
    # Delivery
    "包裹物流": "快递 快件 邮包",
    "当前位置": "到哪",
    "发货": "寄出 发出 出库",
    "配送": "送货 送来 送到 送过来 再送 上门",
    "承运商": "快递员 快递公司 小哥 骑手",
    "配送费用": "运费 邮费 快递费 包邮",
    "签收": "收货 收件 取件",
    "地址": "住址 门牌 搬家 小区 寄到 改寄 转寄",
    "加急催办": "催 快点 赶紧 抓紧 尽快 太慢 着急 急用 急着 磨蹭",
    # After a sale
    "退款": "退钱 还钱 还我钱 钱退 退的钱 赔钱 赔我",
    "退货": "退掉 退回去 退了",
    "换货": "换个新 换一个 换一件 调换 换大 换小",
    "维修": "修一 修修 修好 送修 报修 返修 返厂",
    "故障": "坏了 坏掉 不好使 不能用 用不了 开不了 打不开 没反应 失灵 死机 出毛病",
    "质量缺陷": "破了 裂 碎了 漏水 瑕疵 掉色",
    "规格": "尺码 码数 大小 型号 颜色",
    "保修": "质保 三包 包修",
    "投诉": "告状 举报 差评 态度 讨个说法",
    "建议反馈": "意见 吐槽 反映",
    "客服": "人工 真人",
    "规则政策": "规定 规矩 条款",
    # Money
    "发票": "开票 补票 专票 普票 票据 税号 抬头",
    "报销": "报账 走账",
    "交易流水": "账单 明细 花销 开销 花了 花哪",
    "扣款": "扣钱 扣了 扣费 多扣",
    "支付": "付钱 给钱 掏钱 交钱 付了 结账 买单",
    "支付方式": "花呗 白条 刷卡 货到付款",
    "入账": "到账 到卡",
    "余额": "剩多少钱 还有多少钱",
    "转账": "打钱 打款 汇钱 转钱",
    "贷款": "借钱 房贷 车贷 月供",
    "充值": "充钱 充话费",
    "挂失": "卡丢 卡掉 卡不见",
    "汇率": "换汇 换美元 换外币",
    "理赔": "出险 赔付",
    # Accounts
    "账户": "账号 帐号",
    "手机号码": "电话 手机号",
    "电子邮箱": "邮箱 信箱",
    "个人资料": "档案 我的信息",
    "登录": "登不 进不去 登陆",
    "重置密码": "忘了密码 密码忘 改密码",
    "注销": "销户 销号",
    # Work
    "薪资": "工资 薪水 发薪",
    "休假申请": "请假 请个假 请一天 调休",
    "考勤": "打卡 迟到 早退 补卡",
    "离职": "辞职 不干了",
    "审批": "批了 批准 批没批 批下来 签字",
    "会议": "开会 开个会 碰头",
    "差旅": "出差",
    "网络": "断网 没网 上不了网 连不上",
    # Travel and health
    "航班": "飞机 机票",
    "列车": "火车 高铁 动车",
    "酒店": "宾馆 旅馆 住宿 订房",
    "出租车": "打车 叫车 打的",
    "预约就诊": "挂号 挂个号 看病 看医生",
    # What is to be done
    "取消": "不要了 不买了 不想要 算了 撤掉 撤回 作废 反悔",
    "变更": "改一 改改 改成 改到 改个 换成 填错 写错 选错 打错",
    "变更日期": "改天 改期 改签 推迟 延后 往后",
    "删除": "删掉 删了 去掉 清掉",
    "通知": "提醒我 叫我 喊我 告诉我一声 说一声",
    "进度": "哪一步 哪步 进展 有结果 有消息 下文",
    "有效期": "过期 到期",
    "历史": "以前 之前",
}

_ENGLISH = {
    # What is to be done
    "history log": "recent, latest, last few, past, previous, earlier, so far",
    "create": "make a new, make a, start a new, set up, open a new",
    "delete": "get rid of, throw away, throw out, wipe, erase, trash",
    "cancel": "call off, changed my mind, no longer want, don't want it, back out",
    "update": "change my, change the, correct my, correct the",
    "list": "all the, all my, all of the, all of my",
    "search": "look for, looking for",
    "status": "state of, how far along, up and running",
    "size": "how big, how large",
    "notify": "remind me, ping me, alert me",
    "reschedule": "put off, push back, postpone, another day",
    "expiry": "run out, runs out, good until, still valid",
    "directory": "folder, folders",
    "image": "photo, photos, picture, pictures, pic, pics",
    # Buying and selling
    "purchase order": "buy, bought",
    "price": "how much for, how expensive",
    "inventory": "in stock, sold out, out of stock",
    "discount": "coupon, voucher, promo code, on sale",
    "opening hours": "open until, closing time, still open",
    "shipment parcel": "parcel, my package",
    "shipping fee": "postage",
    "expedite": "hurry, speed up, too slow",
    "refund": "money back, pay me back, reimburse me",
    "return": "send back, send it back, take it back",
    "exchange": "swap",
    "fault repair": "broken, not working, doesn't work, stopped working, won't turn on",
    "support agent": "real person, a human",
    # Money
    "transactions": "i spent, i spend, charged me",
    "balance": "money left, i owe, i still owe",
    "transfer": "send money, move money, wire",
    # Accounts and work
    "login": "sign in, sign me in, log in, log me in, signed in, logged in",
    "logout": "sign out, sign me out, log out, log me out, log off",
    "register user": "sign up, sign me up",
    "reset password": "forgot my password, locked out",
    "salary": "paycheck, payslip, wages, get paid",
    "leave": "day off, days off, time off",
    "approval": "sign off, signed off, go-ahead",
}

_FORMAL = {word: formal for formal, everyday in _CHINESE.items() for word in everyday.split()} | {
    phrase: formal for formal, everyday in _ENGLISH.items() for phrase in everyday.split(", ")
}
_ANY = re.compile(
    "|".join(
        rf"{word}(?<![a-z]{word})(?![a-z])" if word.isascii() else word
        for word in sorted(_FORMAL, key=len, reverse=True)
    )
)


def formal_words(text: str) -> list[str]:
    """The formal words for what `text` says, leaving out those that it has."""
    text = text.casefold().replace("\u2019", "'")
    found = dict.fromkeys(formal for word in _ANY.findall(text) for formal in _FORMAL[word].split())
    return [formal for formal in found if formal not in text]
