# Oracle Spatial rows with their documents in a BLOB -> a folder for Alfresco's bulk importer.
# This has never met an Oracle server. It needs: pip install 'bothways[oracle,geometry]'

state: ./state

systems:
  legacy:
    type: sql
    # A name after the last slash would be taken for a SID.
    url: oracle+oracledb://migration@oracle.example.com:1521/?service_name=RECORDS
    password: ${ORACLE_PASSWORD}
    # For servers before 12.1, 10G passwords or Native Network Encryption. It needs Oracle's Instant Client.
    # driver: {thick_mode: true}
    query: |
      SELECT d.doc_id, d.file_name, d.title, d.body, d.updated_at,
             SDO_UTIL.TO_WKTGEOMETRY(SDO_CS.TRANSFORM(d.geom, 8307)) AS footprint
      FROM records.documents d
    key: doc_id
    name: file_name
    blob: body
    watermark: updated_at
    geometry: footprint
    zone: Australia/Adelaide  # the driver gives times without their zone
  export:
    type: bulk-import
    url: ./tree

routes:
  documents:
    from: legacy
    to: export
    mapping:
      - rename: {doc_id: "cm:identifier", title: "cm:title", footprint: "cm:coverage"}
