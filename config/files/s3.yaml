# Exports a folder to S3. Needs `bothways[s3]`.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: s3://my-bucket/projects
    user: ${S3_KEY_ID}                  # without these two, the machine's own AWS credentials
    password: ${S3_SECRET_KEY}
    # endpoint: https://s3.example.com  # for a server other than Amazon's
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
