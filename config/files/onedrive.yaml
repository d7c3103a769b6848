# Exports a folder to OneDrive or SharePoint. Needs `bothways[onedrive]`. Untested: it has met no server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: msgd://Projects
    options:
      tenant_id: ${GRAPH_TENANT}
      client_id: ${GRAPH_CLIENT}
      client_secret: ${GRAPH_SECRET}
      site_name: MySite
      drive_name: Documents
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
