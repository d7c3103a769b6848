# Head office in the middle: two branches share its projects, and one of them gets a one-way copy of its policies.
# A third route, between the branches' project folders, would close a loop and be refused.

systems:
  head-office:
    type: alfresco
    url: https://hq.example.com
    user: admin
    password: ${HQ_PASSWORD}
    tracking_secret: ${HQ_SECRET}
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  ship:
    type: alfresco
    url: https://ship.example.com
    user: admin
    password: ${SHIP_PASSWORD}
    tracking_secret: ${SHIP_SECRET}
    connections: 4                      # a thin link

routes:
  sydney-projects:
    between: ["head-office:/Shared/Projects", "sydney:/Shared/Projects"]
  ship-projects:
    between: ["head-office:/Shared/Projects", "ship:/Shared/Projects"]
    prefer: head-office
    poll: 10
  policies:
    from: "head-office:/Shared/Policies"
    to: "ship:/Shared/Policies"
