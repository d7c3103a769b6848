# Database rows with polygons, and their files on disk -> Alfresco -> a public Solr index, every night.
# It runs as it is, on the sample beside it, against a simulated repository and a Solr on this machine:
#   pip install 'bothways[sql,geometry]'
#   bothways simulate --port 8401 &
#   solr start                                        # SolrCloud, on port 8983
#   bothways sync -c config/migration/bothways.yaml   # now; `bothways run` keeps to the schedule
#   bothways report -c config/migration/bothways.yaml --csv report.csv

state: ./state

systems:
  legacy:
    type: sql
    url: sqlite:///surveys.db
    table: surveys
    key: id
    watermark: changed
    files: ./plans
    file: plan
    geometry: footprint
    crs: EPSG:7854
  records:
    type: alfresco
    url: http://127.0.0.1:8401
    user: admin
    password: admin
    tracking_secret: secret
  search:
    type: solr
    url: http://127.0.0.1:8983/solr
    collection: surveys  # with no acl_collection, it gets only what everyone may read

routes:
  migrate:
    from: legacy
    to: "records:/Shared/Surveys"
    schedule: "0 2 * * *"
    mapping:
      # Dublin Core is in every Alfresco. With a content model of your own, name its properties here.
      - rename: {id: "cm:identifier", title: "cm:title", district: "cm:subject", footprint: "cm:coverage"}
      - path: "{cm:subject}/{surveyed|%Y}"
      - drop: surveyed
  publish:
    from: "records:/Shared"
    to: search
    schedule: "0 4 * * *"
    include: {path: /Surveys}
    location: {shape: "cm:coverage"}
    fields: {district: "cm:subject"}
