- name: product.search
  description: 按名称关键词与价格上限检索在售商品，返回商品编码、名称与销售价格。适用于选购、比价及商品推荐。不用于查询已购买的订单。
  examples: [有没有一百块以内的台灯, 推荐个耳机, 这个水壶卖多少钱, do you sell desk lamps, I'm looking for a cheap kettle]
  owner: catalogue-team
  scenes: [shopping]
  endpoint: http://127.0.0.1:8780/products
  method: GET
  access_level: read
  cache_ttl_ms: 60000
  parameters:
    type: object
    properties:
      keyword: {type: string, description: 商品名称中的词}
      max_price: {type: number, description: 价格上限（元）}

- name: product.stock
  description: 根据商品编码查询指定区域仓库的实时可售库存数量，未指定仓库时返回各仓库的合计数量。适用于确认商品是否有货。不用于查询商品价格。
  examples: [这个还有货吗, 南方仓库还剩几件, 是不是卖完了, is it in stock, how many are left in the warehouse]
  owner: catalogue-team
  scenes: [shopping]
  endpoint: http://127.0.0.1:8780/products/{sku}/stock
  method: GET
  access_level: read
  requires: [product.search]
  parameters:
    type: object
    properties:
      sku: &sku {type: string, pattern: '^SKU-\d{3}$', description: 商品编码}
      warehouse:
        type: string
        enum: [华东, 华南, 华北]
        x-aliases: {华东: [上海仓, east], 华南: [南方仓库, 广州仓, south], 华北: [北方仓库, 北京仓, north]}
    required: [sku]

- name: product.watch
  description: 为暂时缺货的商品订阅到货通知，补货入库后系统将以短信方式告知当前用户。适用于用户愿意等待补货的情形。不用于查询现有库存。
  examples: [到货了提醒我, 补货的时候告诉我一声, 有货了发短信给我, tell me when it is back in stock, set a restock alert]
  owner: catalogue-team
  scenes: [shopping]
  endpoint: http://127.0.0.1:8780/products/{sku}/watchers
  method: POST
  access_level: write
  idempotent: true
  bind: {user_id: user}
  requires: [product.search]
  parameters:
    type: object
    properties:
      user_id: {type: string}
      sku: *sku
    required: [user_id, sku]

- name: store.find
  description: 查询线下门店的地址与营业时间，可按所在城市筛选。适用于到店体验、现场选购或自行提货之前的咨询。不用于查询仓库库存或配送费用。
  examples: [附近有实体店吗, 你们店几点关门, 我想去店里看看, where is your nearest shop, what are your opening hours]
  owner: stores-team
  scenes: [shopping]
  endpoint: http://127.0.0.1:8780/stores
  method: GET
  access_level: read
  cache_ttl_ms: 60000
  parameters:
    type: object
    properties:
      city: {type: string, description: 所在城市}
