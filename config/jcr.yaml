# A CMS path kept in step with Solr, and its files copied into Alfresco. See docs/jcr.md.

systems:
  cms:
    type: jcr
    url: https://cms.example.com/server
    user: admin                             # no other account may read the event journal
    password: ${CMS_PASSWORD}
  search: {type: solr, url: "http://127.0.0.1:8983/solr", collection: docs, acl_collection: acls}
  sydney:
    type: alfresco
    url: https://sydney.example.com
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}

routes:
  pages: {from: "cms:/content/site", to: search}
  assets:
    from: "cms:/content/files"
    to: "sydney:/Shared/CMS files"
    missing: leave-out                      # properties and mixins that Alfresco's model lacks
