version: "2"

run:
  build-tags: [integration]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocheckcompilerdirectives
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      # Text for people: there is nowhere to report that it could not be written.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allow-types-before: "*testing.T,*testing.B,testing.TB" }]
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration

    # Imports go one way. A name that ends in $ is that package alone, and any other is a prefix.
    depguard:
      rules:
        core:
          files: ["${config-path}/*.go", "**/internal/**", "!**/internal/base/textfile/**", "!**/graphtest/**", "!**/{bench,models,onnx}/**", "!**/pjrt*/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/tenon-ml/tenon/internal]
        foundations:
          files: ["**/internal/base/**", "**/internal/runtime/{device,memory}/**", "**/internal/graph/einsum/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/base/dtype
            - github.com/tenon-ml/tenon/internal/base/fault
            - github.com/tenon-ml/tenon/internal/base/lru
            - github.com/tenon-ml/tenon/internal/runtime/memory
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: these know neither graphs nor tensors }
        graph:
          files: ["**/internal/graph/ir/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/base/dtype
            - github.com/tenon-ml/tenon/internal/base/fault
            - github.com/tenon-ml/tenon/internal/runtime/memory
            - github.com/tenon-ml/tenon/internal/base/quant
        passes:
          files: ["**/internal/graph/**", "**/internal/compile/{plan,rewrite,stablehlo}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal/codegen/amd64, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/codegen/arm64, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/codegen/kernel, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/cpu/native, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/cpu/portable, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/runtime/run, desc: passes over the graph run nothing }
        machine-independent:
          files: ["**/internal/codegen/{kernel,vecmath,vm}/**", "**/internal/cpu/portable/**", "**/internal/runtime/run/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal/codegen/amd64, desc: only native picks an instruction set }
            - { pkg: github.com/tenon-ml/tenon/internal/codegen/arm64, desc: only native picks an instruction set }
            - { pkg: github.com/tenon-ml/tenon/internal/cpu/native, desc: only the engine picks a back end }
        lowering:
          files: ["**/internal/codegen/{amd64,arm64,regalloc,vm}/**", "**/internal/runtime/run/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal/graph/ir, desc: machine code knows no graph }
            - { pkg: github.com/tenon-ml/tenon/internal/compile/plan, desc: machine code knows no graph }
        formats-and-layers:
          files: ["${config-path}/{checkpoint,gguf,hub,mpi,nn,npy,optim,pjrt,safetensors,tenontest,tokenizer}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/models, desc: models are built on these }
            - { pkg: github.com/tenon-ml/tenon/onnx, desc: models are built on these }
            - { pkg: github.com/tenon-ml/tenon/internal/compile/engine, desc: only package tenon evaluates }
        public-api-only:
          files: ["${config-path}/{checkpoint,mpi,nn,optim,onnx,models,examples,bench}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base/atomicfile
            - github.com/tenon-ml/tenon/internal/base/modelfile
            - github.com/tenon-ml/tenon/internal/base/quant # for two block formats whose layout may change
            - github.com/tenon-ml/tenon/internal/base/textfile
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal, desc: what users cannot reach must not be needed here }

  exclusions:
    rules:
      # Internal packages comment on the names that need it.
      - path: (^|/)internal/
        linters: [revive]
        text: "^exported:"
      # A failed Close loses nothing after reading; code that writes checks it before its rename.
      - linters: [errcheck]
        source: "^\\s*defer .*\\.Close\\(\\)"

formatters:
  enable: [gofmt]
