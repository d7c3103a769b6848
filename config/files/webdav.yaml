# Exports a folder to a WebDAV server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: https://dav.example.com/projects
    user: bothways
    password: ${DAV_PASSWORD}
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
