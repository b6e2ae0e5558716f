module github.com/tenon-ml/tenon/examples/gonum

go 1.26.0

replace github.com/tenon-ml/tenon => ../..

require (
	github.com/tenon-ml/tenon v0.0.0
	gonum.org/v1/gonum v0.18.0
)

require golang.org/x/sys v0.50.0 // indirect
