# A folder of any CMIS repository and an Alfresco folder, kept in step both ways. See docs/cmis.md.

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}
  ecm:
    type: cmis
    url: https://ecm.example.com/browser
    user: sync
    password: ${ECM_PASSWORD}

routes:
  contracts:
    between: ["sydney:/Shared/Contracts", "ecm:/Contracts"]
    missing: leave-out                      # what one side's model lacks, such as cm:title, stays where it is
