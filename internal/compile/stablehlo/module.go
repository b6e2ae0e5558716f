// Package stablehlo writes a graph as a StableHLO module in MLIR's text form, which XLA compiles.
//
// It works in two stages. Lowerings rewrite the operations that StableHLO lacks, or that mean
// something else there, into others. Each of the rest then has a line that writes it.
package stablehlo

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// Module is a graph and the signature of the function main that computes it.
type Module struct {
	Graph   *ir.Graph
	Place   device.ID
	Inputs  []Input // the first of the graph's Params, used or not
	Weights []Weight
	Results []device.Layout

	// Precision is how far a product may round its F32 operands, unless it says so itself. By default it may not.
	Precision dtype.DType

	// Checked adds a last result, the [Status], and has Write list the Checks that it may name.
	Checked bool
	Checks  []Check
}

// Input is an argument of main.
type Input struct {
	device.Layout
	Donated bool
}

// Weight is a Param after the inputs, whose values are written into the module.
type Weight struct {
	device.Layout
	Data []byte
}

// WriteStableHLO writes the module.
func (m *Module) WriteStableHLO(to io.Writer) (err error) {
	defer func() {
		r := recover()
		if refused, ok := r.(*fault.Fault); ok {
			err = refused
		} else if r != nil {
			panic(r)
		}
	}()
	linesFilled.Do(fillLines)
	w := &writer{out: bufio.NewWriter(to), device: m.Place.Device(), precision: m.Precision}
	params := w.signature(m)
	for i, param := range params {
		params[i] = w.convertFlat(param, carrier(param.dt))
	}
	for _, weight := range m.Weights {
		params = append(params, w.weight(weight))
	}
	if m.Checked {
		w.status = []value{w.index(0), w.index(0)}
	}
	results := w.graph(m.Graph, params)
	for i, result := range results {
		results[i] = w.convertFlat(result, m.Results[i].DType)
	}
	if m.Checked {
		m.Checks = w.checks
		results = append(results, w.vectors(w.status))
	}
	w.emit("func.return", nil, "", results)
	fmt.Fprint(w.out, "  }\n}\n")
	return w.out.Flush()
}

// convertFlat converts between 4 and 8 bits in a vector. XLA's CPU compiler ends
// the process if it decides to transpose 4-bit data, which it cannot do to that.
func (w *writer) convertFlat(x value, to dtype.DType) value {
	if x.dt == to {
		return x
	}
	flat := w.reshape(x, []int{ir.Product(x.dims)})
	if to == carrier(to) {
		return w.reshape(w.apply("optimization_barrier", w.convert(flat, to)), x.dims)
	}
	return w.reshape(w.convert(w.apply("optimization_barrier", flat), to), x.dims)
}

func (w *writer) signature(m *Module) (params []value) {
	var inputs, results []string
	taken := make([]bool, len(m.Results))
	for _, input := range m.Inputs {
		attributes := w.sharding(input.Layout)
		for i, result := range m.Results {
			if input.Donated && !taken[i] && result.Equal(input.Layout) {
				attributes = append(attributes, fmt.Sprintf("tf.aliasing_output = %d : i32", i))
				taken[i] = true
				break
			}
		}
		param := w.fresh(tensor{input.DType, input.Dims})
		params = append(params, param)
		inputs = append(inputs, fmt.Sprintf("%s: %v%s", param.name, param.tensor, braced(attributes)))
	}
	for _, result := range m.Results {
		results = append(results, tensor{result.DType, result.Dims}.String()+braced(w.sharding(result)))
	}
	if m.Checked {
		results = append(results, typeOf(Status).String()+braced(w.sharding(device.Layout{Dims: Status.Dims})))
	}
	fmt.Fprintf(w.out, "module @tenon attributes {mhlo.num_partitions = %d : i32, mhlo.num_replicas = 1 : i32} {\n",
		max(len(w.device.Units), 1))
	fmt.Fprintf(w.out, "  func.func public @main(%s) -> (%s) {\n",
		strings.Join(inputs, ", "), strings.Join(results, ", "))
	return params
}

func braced(attributes []string) string {
	if len(attributes) == 0 {
		return ""
	}
	return " {" + strings.Join(attributes, ", ") + "}"
}

// sharding returns the attribute that says how a value lies on the mesh, if there is a mesh.
func (w *writer) sharding(l device.Layout) []string {
	units := len(w.device.Units)
	if units <= 1 {
		return nil
	}
	tiles := w.device.Parts(l.Split, len(l.Dims))
	copies := units / ir.Product(tiles)
	if copies == units {
		return []string{`mhlo.sharding = "{replicated}"`}
	}
	suffix := ""
	if copies > 1 {
		tiles = append(tiles, copies)
		suffix = " last_tile_dim_replicate"
	}
	holders := ir.Span(0, units)
	lists.SortStableFunc(holders, func(a, b int) int {
		return slices.Compare(w.device.Part(l.Split, len(l.Dims), a), w.device.Part(l.Split, len(l.Dims), b))
	})
	devices := fmt.Sprintf("[%s]%s%s", joined(tiles, ","), joined(holders, ","), suffix)
	return []string{`mhlo.sharding = "{devices=` + devices + `}"`}
}

func (w *writer) transfer(n *ir.Node, args []value) value {
	l := n.Layout()
	if l.Place.Device() != w.device || len(w.device.Units) <= 1 {
		return args[0]
	}
	return w.like(n, "custom_call", `call_target_name = "Sharding", `+w.sharding(l)[0], args...)
}

// weight writes a constant as bytes in hexadecimal. MLIR packs booleans and
// 4-bit integers differently from one version to the next, so they get a byte each.
func (w *writer) weight(weight Weight) value {
	stored, data := tensor{carrier(weight.DType), weight.Dims}, weight.Data
	if len(data) == 0 {
		return w.splat(stored, dtype.Literal{})
	}
	if weight.DType == dtype.Bool {
		stored.dt = dtype.U8
	} else if weight.DType.Bits() < 8 {
		data = device.Unpack(data, weight.DType, ir.Product(weight.Dims))
	}
	v := w.fresh(stored)
	fmt.Fprintf(w.out, `    %s = stablehlo.constant dense<"0x`, v.name)
	_, _ = hex.NewEncoder(w.out).Write(data) // Flush reports a failure
	fmt.Fprintf(w.out, "\"> : %v\n", stored)
	return w.convert(v, carrier(weight.DType))
}
