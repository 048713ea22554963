- name: ticket.create
  description: 登记一项新的投诉、意见或建议，转交专人核实处理，并承诺在一个工作日内联系用户。适用于对服务表示不满的情形。不用于了解既有工单的答复。
  examples: [我要投诉, 快递员态度太差了, 想给你们提个意见, I want to make a complaint, have someone look into this for me]
  owner: service-team
  endpoint: http://127.0.0.1:8780/tickets
  method: POST
  access_level: write
  bind: {user_id: user}
  parameters:
    type: object
    properties:
      user_id: {type: string}
      summary: {type: string, description: 问题概述}
      priority:
        type: string
        enum: [normal, urgent]
        x-aliases: {normal: [普通], urgent: [紧急, 加急]}
    required: [user_id, summary]

- name: ticket.list
  description: 列出当前用户此前提交过的客服工单，返回各工单的编号、受理状态及客服答复。适用于跟进既往反馈的处理结果。不用于登记新的投诉。
  examples: [上次的投诉有结果了吗, 我反映的问题有人回复吗, 看看我的工单, any reply to my complaint, show my support tickets]
  owner: service-team
  endpoint: http://127.0.0.1:8780/tickets
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters:
    type: object
    properties:
      user_id: {type: string}
    required: [user_id]

- name: kb.search
  description: 检索帮助中心的规则与政策条文，涵盖退换货期限、保修范围、支付方式及价格保护等常见问题。适用于一般性咨询。不用于查询个人订单或账户。
  examples: [几天内可以无理由退货, 保修多久, 支持哪些付款方式, what is your return policy, how long is the warranty]
  owner: service-team
  endpoint: http://127.0.0.1:8780/kb
  method: GET
  access_level: read
  cache_ttl_ms: 60000
  fallback: [last_good, human_handoff]
  parameters:
    type: object
    properties:
      topic:
        type: string
        description: 不填则返回全部条文
        enum: [returns, warranty, payment, price_protection]
        x-aliases: {returns: [退货, 无理由], warranty: [保修], payment: [付款, 支付], price_protection: [保价, 降价]}
