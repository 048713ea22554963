- name: order.search
  description: 按商品关键词、下单日期或订单状态检索当前用户的历史订单，返回订单号、商品名称、金额与状态。适用于订单号未知的情形。不用于查询包裹位置。
  examples: [我最近都买了些什么, 找一下上周下的那一单, 列出我还没发货的订单, show my recent orders, what did I buy last month]
  owner: orders-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/orders
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters:
    type: object
    properties:
      user_id: {type: string}
      keyword: {type: string, description: 商品名称中的词}
      placed_on: {type: string, format: date, x-prefer: past, description: 下单日期}
      status:
        type: string
        enum: [paid, shipped, delivered, cancelled]
        x-aliases: {paid: [待发货, 未发货], shipped: [已发货, 运输中], delivered: [已签收], cancelled: [已取消]}
    required: [user_id]
  result: {snapshot: [order_no]}

- name: order.detail
  description: 根据订单号获取单笔订单的完整信息，包括商品、实付金额、收货地址、订单状态及可退金额。适用于核对订单内容。不用于检索多笔订单。
  examples: [这一单我付了多少钱, 看下订单O-1024的详情, 这单填的收货人是谁, show the details of this order, how much did I pay for that order]
  owner: orders-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/orders/{order_no}
  method: GET
  access_level: read
  ownership: order.detail
  requires: [order.search]
  parameters:
    type: object
    properties:
      order_no: &order_no {type: string, pattern: '^O-\d{4}$', description: 订单号}
    required: [order_no]
  result: {fields: [order_no, item, amount, status, placed_on, address, refundable]}

- name: order.cancel
  description: 撤销尚未发货的订单并终止履约，已支付款项按原支付渠道退回。仅适用于状态为待发货的订单。不用于已发货或已签收的订单。
  examples: [这单我不要了帮我取消, 拍错了别发了, 取消订单O-1025, cancel my order, I ordered it by mistake so don't ship it]
  owner: orders-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/orders/{order_no}/cancel
  method: POST
  access_level: write
  idempotent: true
  ownership: order.detail
  requires: [order.search]
  parameters:
    type: object
    properties:
      order_no: *order_no
    required: [order_no]

- name: order.change_address
  description: 变更尚未发货订单的收货地址，提交后仓库按新地址安排发运。须提供订单号及完整的新地址。不用于调整派送日期，也不用于已发货的订单。
  examples: [地址填错了想改一下, 这单改寄到公司, 我搬家了换个收货地址, change the delivery address, send it to my office instead]
  owner: orders-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/orders/{order_no}/address
  method: PUT
  access_level: write
  idempotent: true
  ownership: order.detail
  requires: [order.search]
  parameters:
    type: object
    properties:
      order_no: *order_no
      address: {type: string, minLength: 5, description: 新的收货地址}
    required: [order_no, address]
