# Documents with the Dublin Core aspect become MARC records: in a file, and in Koha. See docs/catalogues.md.
# With `bothways simulate --port 8081`, the first route runs as it is: add `-r file` to the command.
systems:
  sydney: {type: alfresco, url: "http://127.0.0.1:8081", user: admin, password: admin, tracking_secret: secret}
  records: {type: marc, url: ./records.mrc}
  library: {type: koha, url: "http://127.0.0.1:8085", client_id: bothways, client_secret: change-me}

routes:
  file:
    from: "sydney:/Shared"
    to: records
    include: {aspect: "cm:dublincore"}
    mapping: &steps
      - split: {field: "cm:subject", by: ";"}
      - split: {field: "cm:author", by: ";"}
    marc: &marc
      leader: "00000nam#a22000007u#4500"
      fields:
        - {tag: "008", positions: {0: "{node.created|%y%m%d}", 6: "s{node.created|%Y}####", 35: eng}}
        - {tag: "100", indicators: "1#", subfields: {a: "{cm:author}"}, take: first}
        - {tag: "245", indicators: "10", subfields: {a: "{cm:title}"}, required: true}
        - {tag: "264", indicators: "#1", subfields: {b: "{cm:publisher}"}}
        - {tag: "520", subfields: {a: "{cm:description}"}, split: true}
        - {tag: "650", indicators: "#4", subfields: {a: "{cm:subject}"}}
        - {tag: "700", indicators: "1#", subfields: {a: "{cm:author}"}, take: rest}
        - tag: "856"
          indicators: "40"
          subfields: {u: "https://example.com/share/page/document-details?nodeRef=workspace://SpacesStore/{node.id}"}
  koha:
    from: "sydney:/Shared"
    to: library
    include: {aspect: "cm:dublincore"}
    mapping: *steps
    marc: *marc
