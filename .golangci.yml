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
          files: ["${config-path}/*.go", "**/internal/**", "!**/internal/base/textfile/**", "!**/{graphtest,onnxtest}/**", "!**/{audio,bench,examples,linalg,models,onnx,statedict}/**", "!**/pjrt*/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/tenon-ml/tenon/internal]
        foundations:
          files: ["**/internal/base/**", "**/internal/runtime/{device,memory}/**", "**/internal/graph/einsum/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/base/dtype
            - github.com/tenon-ml/tenon/internal/base/fault
            - github.com/tenon-ml/tenon/internal/base/lists
            - github.com/tenon-ml/tenon/internal/base/lru
            - github.com/tenon-ml/tenon/internal/base/textfile
            - github.com/tenon-ml/tenon/internal/runtime/memory
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: these know neither graphs nor tensors }
        # Nodes know nothing that is done with them.
        ir:
          files: ["**/internal/graph/ir/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/graph/symbolic
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/runtime/memory
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Recording knows no compiler.
        graph:
          files: ["**/internal/graph/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/runtime/memory
            - github.com/tenon-ml/tenon/internal/graph
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # What comes before selection knows no machine.
        passes:
          files: ["**/internal/compile/{dump,lowering,passes,rewrite,stablehlo,traced}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/runtime/memory
            - github.com/tenon-ml/tenon/internal/compile/dump
            - github.com/tenon-ml/tenon/internal/compile/lowering
            - github.com/tenon-ml/tenon/internal/compile/passes
            - github.com/tenon-ml/tenon/internal/compile/rewrite
            - github.com/tenon-ml/tenon/internal/compile/tiling
            - github.com/tenon-ml/tenon/internal/graph
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Planning sees a machine only through its description.
        plan:
          files: ["**/internal/compile/{machine,plan,tiling}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/runtime/memory
            - github.com/tenon-ml/tenon/internal/codegen/vecmath
            - github.com/tenon-ml/tenon/internal/codegen/vm
            - github.com/tenon-ml/tenon/internal/compile/machine
            - github.com/tenon-ml/tenon/internal/compile/tiling
            - github.com/tenon-ml/tenon/internal/graph/ir
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # So does selection. Neither runs anything.
        selection:
          files: ["**/internal/compile/selection/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/runtime/memory
            - github.com/tenon-ml/tenon/internal/codegen/vecmath
            - github.com/tenon-ml/tenon/internal/codegen/vm
            - github.com/tenon-ml/tenon/internal/compile/machine
            - github.com/tenon-ml/tenon/internal/compile/passes
            - github.com/tenon-ml/tenon/internal/compile/plan
            - github.com/tenon-ml/tenon/internal/compile/rewrite
            - github.com/tenon-ml/tenon/internal/compile/tiling
            - github.com/tenon-ml/tenon/internal/graph
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Back ends carry steps out, and never call selection or the engine.
        native:
          files: ["**/internal/cpu/native/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/codegen
            - github.com/tenon-ml/tenon/internal/compile/machine
            - github.com/tenon-ml/tenon/internal/compile/plan
            - github.com/tenon-ml/tenon/internal/compile/tiling
            - github.com/tenon-ml/tenon/internal/cpu
            - github.com/tenon-ml/tenon/internal/graph/ir
            - github.com/tenon-ml/tenon/internal/runtime
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Plain Go needs no generated code.
        portable:
          files: ["**/internal/cpu/{fft,nonzero,portable}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/compile/plan
            - github.com/tenon-ml/tenon/internal/cpu/fft
            - github.com/tenon-ml/tenon/internal/graph/ir
            - github.com/tenon-ml/tenon/internal/runtime
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Kernels are written once for all instruction sets.
        kernels:
          files: ["**/internal/codegen/{kernel,vecmath}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/codegen/vecmath
            - github.com/tenon-ml/tenon/internal/codegen/vm
            - github.com/tenon-ml/tenon/internal/compile/plan
            - github.com/tenon-ml/tenon/internal/cpu/fft
            - github.com/tenon-ml/tenon/internal/graph/ir
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Machine code knows no graph.
        machine-code:
          files: ["**/internal/codegen/{amd64,arm64,regalloc,vm}/**", "**/internal/runtime/run/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/runtime/device
            - github.com/tenon-ml/tenon/internal/runtime/memory
            - github.com/tenon-ml/tenon/internal/codegen/regalloc
            - github.com/tenon-ml/tenon/internal/codegen/vm
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        formats-and-layers:
          files: ["${config-path}/{audio,checkpoint,gguf,hub,mpi,nn,npy,optim,pjrt,pytorch,safetensors,tenontest,tokenizer}/**", "!$test"]
          deny:
            - { pkg: github.com/tenon-ml/tenon/models, desc: models are built on these }
            - { pkg: github.com/tenon-ml/tenon/onnx, desc: models are built on these }
            - { pkg: github.com/tenon-ml/tenon/internal/compile/engine, desc: only package tenon evaluates }
        # The exporter reads traces, and has package tenon evaluate.
        export:
          files: ["**/onnx/internal/export/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base
            - github.com/tenon-ml/tenon/internal/compile/lowering
            - github.com/tenon-ml/tenon/internal/compile/traced
            - github.com/tenon-ml/tenon/internal/graph
          deny:
            - { pkg: github.com/tenon-ml/tenon, desc: it is not below this layer; see docs/architecture.md }
        # Export reads the graph, and the estimate for many threads simulates the worker pool.
        public-api-only:
          files: ["${config-path}/{checkpoint,mpi,nn,optim,onnx,models,examples,bench}/**", "!**/onnx/internal/export/**", "!**/bench/internal/schedule/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tenon-ml/tenon/internal/base/atomicfile
            - github.com/tenon-ml/tenon/internal/base/modelfile
            - github.com/tenon-ml/tenon/internal/base/quant # for two block formats whose layout may change
            - github.com/tenon-ml/tenon/internal/base/shards
            - github.com/tenon-ml/tenon/internal/base/subtitle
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
