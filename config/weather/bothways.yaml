# For each document whose Coverage holds an address: find the place, then the weather there, and store it on the node.
#
#   bothways simulate --port 8081 &
#   python config/weather/stand_ins.py &
#   bothways chain test place config/weather/sample.json --send -c config/weather/bothways.yaml
#   bothways sync -c config/weather/bothways.yaml
properties: [local.properties]
include: [chains.yaml]

systems:
  sydney: {type: alfresco, url: "${alfresco.url}", user: admin, password: admin, tracking_secret: secret}
  weather: {type: chain, chain: weather}

routes:
  weather:
    from: "sydney:/Shared"
    to: weather
    include: {property: {"cm:coverage": "*"}}
    mapping:
      - ask: {chain: place, send: "cm:coverage", take: ["cm:latitude", "cm:longitude"]}
    write_back: ["cm:description"]
    on_remove: nothing
