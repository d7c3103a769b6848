# Exports a folder over SFTP. Needs `bothways[sftp]`.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  store:
    type: files
    url: sftp://files.example.com/srv/projects
    user: bothways
    key_file: ~/.ssh/id_ed25519
    known_hosts: ~/.ssh/known_hosts     # a server that is not in it is refused
    rescan: 300                         # each scan lists every folder

routes:
  archive: {from: "sydney:/Shared/Projects", to: store}
