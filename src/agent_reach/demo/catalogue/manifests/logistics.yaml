- name: logistics.track
  description: 根据订单号查询包裹的物流轨迹，返回承运商、当前所在位置及预计送达日期。适用于已发货订单的运输状态查询。不用于售后或退款的处理进度。
  examples: [我的快递到哪了, 包裹什么时候能送到, 查一下物流, 东西送到哪儿了, where is my parcel, when will my package arrive, where is it now]
  owner: logistics-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/logistics/{order_no}
  method: GET
  health_endpoint: http://127.0.0.1:8780/logistics/health
  access_level: read
  ownership: order.detail
  requires: [order.search]
  fallback: [order.detail, human_handoff]
  parameters:
    type: object
    properties:
      order_no: &order_no {type: string, pattern: '^O-\d{4}$', description: 订单号}
    required: [order_no]
  result:
    template: 订单 {order_no}（{item}）由{carrier}承运，现在{position}，送达日期 {arrives_on}。

- name: logistics.urge
  description: 针对发货或运输超出承诺时效的订单，向仓库及承运商提交加急催办请求，并返回催办编号。适用于用户要求加快处理的情形。不用于单纯了解包裹位置。
  examples: [帮我催一下发货, 太慢了能不能快点, 我急着用麻烦加急, please hurry my delivery up, can you chase the courier]
  owner: logistics-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/logistics/{order_no}/urges
  method: POST
  access_level: write
  ownership: order.detail
  requires: [order.search]
  rate_limit: 30/minute
  parameters:
    type: object
    properties:
      order_no: *order_no
    required: [order_no]

- name: logistics.reschedule
  description: 为运输中的订单预约或变更上门派送的日期与时段，承运商将按约定时间配送。适用于收件人无法按原定时间签收的情形。不用于变更收货地址。
  examples: [明天家里没人改天再送, 能不能周六上午送, 改一下送货时间, deliver it on Saturday instead, I won't be home tomorrow]
  owner: logistics-team
  scenes: [after_sales]
  endpoint: http://127.0.0.1:8780/logistics/{order_no}/appointment
  method: PUT
  access_level: write
  idempotent: true
  ownership: order.detail
  requires: [order.search]
  parameters:
    type: object
    properties:
      order_no: *order_no
      date: {type: string, format: date, x-prefer: future, description: 派送日期}
      slot:
        type: string
        enum: [morning, afternoon, evening]
        x-aliases: {morning: [上午, 早上], afternoon: [下午], evening: [晚上, 傍晚]}
    required: [order_no, date]

- name: logistics.quote
  description: 根据目的地城市估算配送费用与运输时效，并返回免运费的金额门槛。适用于下单之前的配送范围及资费咨询。不用于已下单包裹的状态查询。
  examples: [寄到成都运费多少, 买多少才包邮, 发到拉萨要几天, how much is shipping to Chengdu, do you offer free delivery]
  owner: logistics-team
  scenes: [shopping]
  endpoint: http://127.0.0.1:8780/logistics/quote
  method: GET
  access_level: read
  cache_ttl_ms: 60000
  remember: [city]
  parameters:
    type: object
    properties:
      city: {type: string, description: 目的地城市}
    required: [city]
