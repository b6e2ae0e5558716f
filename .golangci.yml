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
          files: ["${config-path}/*.go", "**/internal/**", "!**/internal/textfile/**", "!**/{bench,models,onnx}/**", "!**/pjrt*/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/tenon-ml/tenon/internal]
        foundations:
          files: ["**/internal/{atomicfile,device,dtype,einsum,fault,format,lru,memory,modelfile,quant,textfile,tree}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/device
            - github.com/tenon-ml/tenon/internal/dtype
            - github.com/tenon-ml/tenon/internal/fault
            - github.com/tenon-ml/tenon/internal/lru
            - github.com/tenon-ml/tenon/internal/memory
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: these know neither graphs nor tensors }
        graph:
          files: ["**/internal/ir/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/tenon-ml/tenon/internal/device
            - github.com/tenon-ml/tenon/internal/dtype
            - github.com/tenon-ml/tenon/internal/fault
            - github.com/tenon-ml/tenon/internal/memory
            - github.com/tenon-ml/tenon/internal/quant
        passes:
          files: ["**/internal/{autodiff,fft,formula,plan,random,rewrite,stablehlo}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal/amd64, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/arm64, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/kernel, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/native, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/portable, desc: passes over the graph know no back end }
            - { pkg: github.com/tenon-ml/tenon/internal/run, desc: passes over the graph run nothing }
        machine-independent:
          files: ["**/internal/{kernel,portable,run,vecmath,vm}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal/amd64, desc: only native picks an instruction set }
            - { pkg: github.com/tenon-ml/tenon/internal/arm64, desc: only native picks an instruction set }
            - { pkg: github.com/tenon-ml/tenon/internal/native, desc: only the engine picks a back end }
        lowering:
          files: ["**/internal/{amd64,arm64,regalloc,run,vm}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/internal/ir, desc: machine code knows no graph }
            - { pkg: github.com/tenon-ml/tenon/internal/plan, desc: machine code knows no graph }
        formats-and-layers:
          files: ["${config-path}/{checkpoint,gguf,hub,mpi,nn,npy,optim,pjrt,safetensors,tenontest,tokenizer}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/models, desc: models are built on these }
            - { pkg: github.com/tenon-ml/tenon/onnx, desc: models are built on these }
            - { pkg: github.com/tenon-ml/tenon/internal/engine, desc: only package tenon evaluates }
        public-api-only:
          files: ["${config-path}/{checkpoint,mpi,nn,optim,onnx,models,examples,bench}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/atomicfile
            - github.com/tenon-ml/tenon/internal/modelfile
            - github.com/tenon-ml/tenon/internal/quant # for two block formats whose layout may change
            - github.com/tenon-ml/tenon/internal/textfile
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
