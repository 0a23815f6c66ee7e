version: "2"
run:
  tests: true
  build-tags: [integration]
linters:
  default: standard
  enable: [depguard, errorlint, gocognit, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    gocognit:
      min-complexity: 30
    errcheck:
      exclude-functions:
        - fmt.Fprintf
    # Imports run one way:
    #   cmd -> adminclient, manager, web -> ops -> extract, replicat -> mapping, catalog, home -> trail, paramfile
    depguard:
      rules:
        trail:
          list-mode: lax
          files: ["${base-path}/trail/*.go"]
          allow:
            - github.com/trailgate/trailgate/internal/fuzztest
          deny:
            - { pkg: github.com/trailgate/trailgate, desc: a trail is read without the rest }
            - { pkg: github.com/jackc, desc: a trail knows no database }
        paramfile:
          list-mode: lax
          files: ["${base-path}/paramfile/*.go", "${base-path}/internal/{syntax,expr,rule}/*.go"]
          allow:
            - github.com/trailgate/trailgate/internal/syntax
            - github.com/trailgate/trailgate/internal/expr
            - github.com/trailgate/trailgate/internal/rule
            - github.com/trailgate/trailgate/internal/moment
            - github.com/trailgate/trailgate/internal/login
            - github.com/trailgate/trailgate/internal/doctest
            - github.com/trailgate/trailgate/internal/fuzztest
          deny:
            - { pkg: github.com/trailgate/trailgate, desc: parameters are read without the rest }
            - { pkg: github.com/jackc, desc: reading parameters opens no connection }
        shared:
          list-mode: lax
          files: ["${base-path}/internal/**/*.go", "!${base-path}/internal/{ops,manager,monitor,move,web}/*.go"]
          deny:
            - { pkg: github.com/trailgate/trailgate/extract, desc: imports run one way }
            - { pkg: github.com/trailgate/trailgate/replicat, desc: imports run one way }
            - { pkg: github.com/trailgate/trailgate/internal/ops, desc: imports run one way }
        ops:
          list-mode: lax
          files: ["${base-path}/internal/ops/*.go"]
          deny:
            - { pkg: github.com/trailgate/trailgate/internal/command, desc: operations know no way of asking for them }
            - { pkg: github.com/trailgate/trailgate/internal/prompt, desc: operations know no way of asking for them }
        extract:
          list-mode: lax
          files: ["${base-path}/extract/*.go", "${base-path}/extract/**/*.go"]
          deny:
            - { pkg: github.com/trailgate/trailgate/replicat, desc: only the trail joins the two }
            - { pkg: github.com/trailgate/trailgate/internal/ops, desc: imports run one way }
        replicat:
          list-mode: lax
          files: ["${base-path}/replicat/*.go", "${base-path}/replicat/**/*.go"]
          deny:
            - { pkg: github.com/trailgate/trailgate/extract, desc: only the trail joins the two }
            - { pkg: github.com/trailgate/trailgate/internal/ops, desc: imports run one way }
        below-the-client:
          list-mode: lax
          files: ["!${base-path}/cmd/**/*.go", "!${base-path}/adminclient/*.go", "!${base-path}/tests/*.go"]
          deny:
            - { pkg: github.com/trailgate/trailgate/adminclient, desc: imports run one way }
  exclusions:
    presets: [std-error-handling]
