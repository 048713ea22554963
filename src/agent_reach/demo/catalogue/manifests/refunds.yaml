- name: refund.create
  description: 对已支付的订单发起全额或部分退款，款项按原支付渠道退回。须提供订单号、金额及原因，累计超过二百元须经主管审批。不用于更换商品。
  examples: [我要退款, 东西坏了把钱退给我, 不想要了申请退货退钱, I want my money back, refund this order]
  owner: payments-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/refunds
  method: POST
  access_level: write
  risk_level: high
  requires_confirmation:
    by: supervisor
    total: {of: args.amount, over: 200}
  ownership: order.detail
  requires: [order.search]
  parameters:
    type: object
    properties:
      order_no: &order_no {type: string, pattern: '^O-\d{4}$', description: 订单号}
      amount: {type: number, exclusiveMinimum: 0, description: 退款金额（元）}
      reason:
        type: string
        enum: [damaged, wrong_item, unwanted]
        x-aliases: {damaged: [坏了, 破损, broken], wrong_item: [发错货], unwanted: [不想要了]}
    required: [order_no, amount, reason]
  result:
    template: 订单 {order_no} 已退款 {amount} 元，退款单号 {refund_no}。

- name: refund.status
  description: 查询当前用户已发起退款的入账情况，返回退款单号、金额及预计到账日期，可按订单号筛选。适用于核实款项是否退回。不用于发起新的退款。
  examples: [退的钱到账了吗, 退款什么时候能到, 钱怎么还没退回来, has my refund arrived, when will I get the money back]
  owner: payments-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/refunds
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters:
    type: object
    properties:
      user_id: {type: string}
      order_no: *order_no
    required: [user_id]

- name: aftersales.progress
  description: 查询售后进度。返回当前用户已提交的换货、维修等售后申请所处的审核与处理环节，以及最近一次更新的日期。不用于查询包裹的物流位置。
  examples: [我的换货申请通过了吗, 送修的东西修好没有, 售后处理到哪一步了, how is my repair going, was my exchange request accepted]
  owner: service-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/refunds/cases
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters:
    type: object
    properties:
      user_id: {type: string}
    required: [user_id]

- name: aftersales.apply
  description: 为已签收的订单提交换货或维修申请，适用于规格不符、质量缺陷或使用故障等情形，受理后生成售后单号。不用于要求退还款项。
  examples: [尺码小了想换大一号, 耳机不响了要修, 给我换个新的, I'd like to exchange it for another size, it stopped working and needs a repair]
  owner: service-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/refunds/cases
  method: POST
  access_level: write
  ownership: order.detail
  requires: [order.search]
  parameters:
    type: object
    properties:
      order_no: *order_no
      kind:
        type: string
        enum: [exchange, repair]
        x-aliases: {exchange: [换货, 更换], repair: [维修, 修理]}
    required: [order_no, kind]
