# Exports a folder to Google Cloud Storage. Needs `bothways[gcs]`. Untested: it has met no server.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: gs://my-bucket/projects
    options:
      token: /etc/bothways/service-account.json
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
