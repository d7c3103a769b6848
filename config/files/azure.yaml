# Exports a folder to Azure Blob Storage. Needs `bothways[azure]`. Untested: it has met no server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: az://my-container/projects
    options:
      account_name: myaccount
      account_key: ${AZURE_KEY}
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
