# Exports a folder to Box. Needs `bothways[box]`. Untested: it has met no server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: box://Projects
    options:
      oauth: /etc/bothways/box-jwt.json
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
