openapi: 3.0.3
info:
  title: Retail service
  version: "1"
  description: Every write honours an optional Idempotency-Key header. A refusal is a 4xx with an `error` field.
servers:
  - url: http://127.0.0.1:8790

paths:
  /lookup/email:
    get:
      operationId: find_user_id_by_email
      description: Find the customer's user id from their email address, to identify them at the start. Not for reading their profile.
      parameters:
        - {name: email, in: query, required: true, schema: {type: string}}
      responses: &answered {"200": {description: Done}}
  /lookup/name:
    get:
      operationId: find_user_id_by_name_zip
      description: Find the customer's user id from their first name, last name and zip code. Not needed if their email found them.
      parameters:
        - {name: first_name, in: query, required: true, schema: {type: string}}
        - {name: last_name, in: query, required: true, schema: {type: string}}
        - {name: zip, in: query, required: true, schema: {type: string}}
      responses: *answered
  /users/{user_id}:
    get:
      operationId: get_user_details
      description: Get the customer's profile, with default address, payment methods, gift card balances and order ids. Not for what an order holds.
      parameters: &user
        - {name: user_id, in: path, required: true, schema: {type: string}}
      responses: *answered
  /users/{user_id}/address:
    put:
      operationId: modify_user_address
      description: Change the default address in the customer's profile, which future orders use. Not for the shipping address of an existing order.
      parameters: *user
      requestBody: {$ref: "#/components/requestBodies/Address"}
      responses: *answered
  /orders/{order_id}:
    get:
      operationId: get_order_details
      description: Get one order's status, items, shipping address, tracking numbers and payments. Not for listing the customer's orders.
      parameters: &order
        - {name: order_id, in: path, required: true, schema: {type: string}, description: "Such as #W0000000, with the #."}
      responses: *answered
  /orders/{order_id}/cancellation:
    post:
      operationId: cancel_pending_order
      description: Cancel a whole pending order and refund it to the original payment method. Not for processed or delivered orders.
      parameters: *order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              properties:
                reason: {type: string, enum: [no longer needed, ordered by mistake]}
      responses: *answered
  /orders/{order_id}/address:
    put:
      operationId: modify_pending_order_address
      description: Change the shipping address of a pending order, so that it is delivered elsewhere. Not for the default address in the profile.
      parameters: *order
      requestBody: {$ref: "#/components/requestBodies/Address"}
      responses: *answered
  /orders/{order_id}/payment:
    put:
      operationId: modify_pending_order_payment
      description: Pay for a pending order with another of the customer's payment methods, refunding the old one. Not for delivered orders.
      parameters: *order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [payment_method_id]
              properties:
                payment_method_id: &payment_method {type: string, description: "From the profile, such as gift_card_0000000."}
      responses: *answered
  /orders/{order_id}/item-changes:
    post:
      operationId: modify_pending_order_items
      description: Swap items of a pending order for other variants of the same products. Works once, and then the order cannot be changed. Not for delivered orders.
      parameters: *order
      requestBody: {$ref: "#/components/requestBodies/Swap"}
      responses: *answered
  /orders/{order_id}/exchanges:
    post:
      operationId: exchange_delivered_order_items
      description: Exchange items of a delivered order for other variants of the same products. Works once for an order. Not for pending orders.
      parameters: *order
      requestBody: {$ref: "#/components/requestBodies/Swap"}
      responses: *answered
  /orders/{order_id}/returns:
    post:
      operationId: return_delivered_order_items
      description: Return items of a delivered order, for a refund to the original payment method or a gift card. Works once for an order. Not for pending orders.
      parameters: *order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [item_ids, payment_method_id]
              properties:
                item_ids: &item_ids {type: array, minItems: 1, items: {type: string}}
                payment_method_id: *payment_method
      responses: *answered
  /orders/{order_id}/refunds:
    post:
      operationId: issue_refund
      description: Pay the customer a goodwill amount on an order, as compensation. Each call pays again. Not for returns or cancellations.
      parameters: *order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [amount]
              properties:
                amount: {type: number, minimum: 0.01, description: In dollars.}
      responses: *answered
  /products/{product_id}:
    get:
      operationId: get_product_details
      description: Get every variant of a product, with item ids, options, prices and availability. Takes a product id. Not for an item id.
      parameters:
        - {name: product_id, in: path, required: true, schema: {type: string}}
      responses: *answered
  /items/{item_id}:
    get:
      operationId: get_item_details
      description: Get the options, price and availability of one variant of a product. Takes an item id. Not for a product id.
      parameters:
        - {name: item_id, in: path, required: true, schema: {type: string}}
      responses: *answered
  /calculation:
    get:
      operationId: calculate
      description: Work out a sum, such as a total or a price difference, from numbers, + - * / and brackets. Not for looking up prices.
      parameters:
        - {name: expression, in: query, required: true, schema: {type: string, maxLength: 500}}
      responses: *answered
  /transfers:
    post:
      operationId: transfer_to_human_agents
      description: Hand the conversation to a human agent, with a summary of the customer's problem. Not for anything that another tool can do.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [summary]
              properties:
                summary: {type: string}
      responses: *answered
  /changes:
    get:
      operationId: list_changes
      description: List the writes that were applied to an order, a profile or a transfer, with their arguments and times. Not for customers; it settles lost replies.
      parameters:
        - {name: user_id, in: query, required: true, schema: {type: string}}
        - {name: order_id, in: query, schema: {type: string}}
        - {name: summary, in: query, schema: {type: string}}
      responses: *answered

components:
  requestBodies:
    Address:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [address1, address2, city, state, country, zip]
            properties:
              address1: {type: string}
              address2: {type: string, description: May be empty.}
              city: {type: string}
              state: {type: string}
              country: {type: string}
              zip: {type: string}
    Swap:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [item_ids, new_item_ids, payment_method_id]
            properties:
              item_ids: *item_ids
              new_item_ids: {type: array, minItems: 1, items: {type: string}, description: "One for each of item_ids, in order."}
              payment_method_id: *payment_method
