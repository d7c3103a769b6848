# Imports a folder from Dropbox. Needs `bothways[dropbox]`. Untested: it has met no server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: dropbox:///Projects
    options:
      token: ${DROPBOX_TOKEN}           # this back end does not refresh it
    rescan: 300                         # each scan lists every folder

routes:
  intake: {from: store, to: "sydney:/Shared/Intake"}
