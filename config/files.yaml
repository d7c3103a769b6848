# A drop folder into Alfresco, and an Alfresco folder kept in step with a shared one. See docs/files.md.
# config/files/ has the same for S3, WebDAV, SFTP and the cloud drives.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  drop:  {type: files, url: ./incoming}     # only read: nothing is ever written here
  share: {type: files, url: ./projects}

routes:
  intake: {from: drop, to: "sydney:/Shared/Intake"}
  projects:
    between: ["sydney:/Shared/Projects", share]
    # export_restricted: true               # also what not everyone in Alfresco may read
