# Imports a folder from Google Drive. Needs `bothways[gdrive]`. Untested: it has met no server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: gdrive://Projects
    options:
      token: service_account            # the default asks for a login in a browser
      creds: /etc/bothways/service-account.json
    rescan: 300                         # each scan lists every folder

routes:
  intake: {from: store, to: "sydney:/Shared/Intake"}
