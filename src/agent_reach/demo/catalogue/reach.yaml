# A help desk's settings. `reach demo` runs a copy that points at the port its shop was given.
timezone: Asia/Shanghai
manifests: [manifests/]

defaults:
  result_chars: 800
  turn_deadline_ms: 8000
  timeout_ms: 3000

roles:
  customer:
    allow: ["*"]
    hide: [id_card, risk_note]
    mask: [phone]
  supervisor:
    allow: [{read: "*"}]
    approve: ["*"]
    hide: [id_card]
  guest:
    allow: [kb.search, product.search, product.stock, store.find, logistics.quote]

local: {user: u1, role: customer}
