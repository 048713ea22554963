sources:
  retail: {openapi: openapi.yaml, base_url: "http://127.0.0.1:8790", owner: retail-team}

capabilities:
  # The session says who the customer is; the model never does.
  retail.get_user_details: {bind: {user_id: user}}
  retail.list_changes: {bind: {user_id: user}}
  # A search answers only when the id that it finds is the caller's own.
  retail.find_user_id_by_email: {ownership: retail.find_user_id_by_email}
  retail.find_user_id_by_name_zip: {ownership: retail.find_user_id_by_name_zip}
  retail.get_order_details: {ownership: retail.get_order_details}

  # Either of these two settles a lost reply. With neither, a person does.
  retail.transfer_to_human_agents: &write
    idempotency_header: Idempotency-Key
    reconcile:
      capability: retail.list_changes
      happened_when: result.exists(change, change.arguments == args && change.at >= write.at)
  retail.modify_user_address: {<<: *write, bind: {user_id: user}}
  retail.*_pending_order*: &order_write {<<: *write, ownership: retail.get_order_details}
  retail.*_delivered_order_items: *order_write
  retail.issue_refund:
    <<: *order_write
    requires_confirmation: {by: supervisor, total: {of: args.amount, over: 200}}

roles:
  knowledge:
    allow: [retail.get_product_details, retail.get_item_details, retail.calculate]
  reader:
    allow: [{read: "retail.*"}]
    deny: [retail.list_changes]
  customer:
    allow: ["retail.*"]
    deny: [retail.list_changes]
  supervisor:
    approve: ["retail.*"]

local: {user: noah_brown_6181, role: customer}
