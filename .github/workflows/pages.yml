name: Publish the course

# It runs only when asked, since GitHub Pages must first be switched on: see docs/site.md.
on:
  workflow_dispatch:
    inputs:
      model:
        description: The model, as for --model
        default: bert-base-uncased
        required: true
      decks:
        description: Decks to add, with spaces between them. Each is a JSON file of this repository, or a shipped deck's name.
        default: ""

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - name: Build the site
        env:
          MODEL: ${{ inputs.model }}
          DECKS: ${{ inputs.decks }}
        run: |
          options=(--out "$RUNNER_TEMP/site" --model "$MODEL")
          read -r -a decks <<< "$DECKS"
          for deck in "${decks[@]}"; do options+=(--deck "$deck"); done
          python run.py site "${options[@]}"
      - uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ runner.temp }}/site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
