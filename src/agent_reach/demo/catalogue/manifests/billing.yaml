- name: billing.statement
  description: 查询当前用户账户的收支流水，按时间倒序列出每笔交易的日期、摘要与金额，可指定起始日期。适用于对账及核实扣款。不用于开具发票。
  examples: [看看我的账单, 这个月一共花了多少钱, 怎么多扣了一笔, show my statement, list all my charges]
  owner: payments-team
  scenes: [account]
  endpoint: http://127.0.0.1:8780/billing/statement
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters:
    type: object
    properties:
      user_id: {type: string}
      since: {type: string, format: date, x-prefer: past, description: 起始日期}
    required: [user_id]

- name: billing.request_invoice
  description: 为已支付的订单开具增值税电子发票，须提供订单号与发票抬头，开具后发送至账户预留邮箱。适用于报销等用途。不用于查询交易流水。
  examples: [帮我开张发票, 公司报销要票, 发票抬头写公司名, I need an invoice, send me a tax receipt for my expenses]
  owner: payments-team
  scenes: [account, after_sales]
  endpoint: http://127.0.0.1:8780/billing/invoices
  method: POST
  access_level: write
  ownership: order.detail
  requires: [order.search]
  remember: [title]
  parameters:
    type: object
    properties:
      order_no: {type: string, pattern: '^O-\d{4}$', description: 订单号}
      title: {type: string, description: 发票抬头}
    required: [order_no, title]

- name: billing.coupons
  description: 列出当前用户账户内尚未使用的优惠券，包括抵扣面额、使用门槛与有效期限。适用于结算之前确认可享受的优惠。不用于查询会员积分。
  examples: [我有什么券可以用, 优惠券什么时候过期, 有没有满减, do I have any coupons, any discount vouchers left]
  owner: marketing-team
  scenes: [account, shopping]
  endpoint: http://127.0.0.1:8780/billing/coupons
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters: &only_the_user
    type: object
    properties:
      user_id: {type: string}
    required: [user_id]

- name: account.profile
  description: 获取当前用户的账户登记资料，包括姓名、绑定的手机号码、电子邮箱与默认收货地址。适用于核对个人信息。不用于查询订单或会员权益。
  examples: [我绑的是哪个手机号, 看看我的个人资料, 我留的邮箱是什么, show my account details, which phone number do you have for me]
  owner: accounts-team
  scenes: [account]
  endpoint: http://127.0.0.1:8780/accounts/{user_id}
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters: *only_the_user
  returns:
    type: object
    properties:
      user_id: {type: string}
      name: {type: string}
      phone: {type: string}
      email: {type: string}
      address: {type: string}
      id_card: {type: string}
      risk_note: {type: string}

- name: account.points
  description: 查询当前用户的会员等级、可用积分余额及积分的失效日期。适用于了解会员权益与积分累计情况。不用于查询优惠券或账户的资金流水。
  examples: [我有多少积分, 我现在是什么会员, 积分啥时候清零, how many loyalty points do I have, what is my membership level]
  owner: marketing-team
  scenes: [account]
  endpoint: http://127.0.0.1:8780/accounts/{user_id}/points
  method: GET
  access_level: read
  bind: {user_id: user}
  parameters: *only_the_user
  result:
    template: 您是{level}会员，有 {points} 积分，{expires_on} 到期。
