# Keeps one folder in step between two Alfresco repositories. Test it with `bothways check`.
# Variables come from the environment, or from the .env file beside this one.

state: ./state                          # Bothways' own tables; keep this folder between runs

systems:
  sydney:
    type: alfresco
    url: https://sydney.example.com     # with or without /alfresco
    user: admin
    password: ${SYDNEY_PASSWORD}
    tracking_secret: ${SYDNEY_SECRET}   # the server's solr.sharedSecret; without this line, the tree is walked
  london:
    type: alfresco
    url: https://london.example.com
    user: admin
    password: ${LONDON_PASSWORD}
    tracking_secret: ${LONDON_SECRET}

routes:
  projects:
    between: ["sydney:/Shared/Projects", "london:/Shared/Projects"]   # paths start at Company Home
    # prefer: sydney                    # wins every conflict; without it, the later edit wins
