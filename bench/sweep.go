package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// sweeps are sets of workloads beyond the table, which only ONNX Runtime and OpenVINO share. One runs only if it is named.
var sweeps = sync.OnceValue(func() map[string][]workload {
	all := map[string][]workload{
		"sweep-conv":      sample(50, randomConv),
		"sweep-matmul":    sample(200, randomMatmul),
		"sweep-networks":  networks(),
		"sweep-sequences": sequences(),
	}
	for name, workloads := range all {
		for i := range workloads {
			workloads[i].sweep = name
		}
	}
	return all
})

// sweptBy returns the cases that SWEEP or SWEEP/PATTERN names.
func sweptBy(argument string) (cases []workload) {
	name, pattern, _ := strings.Cut(argument, "/")
	for _, w := range sweeps()[name] {
		if ok, _ := path.Match(cmp.Or(pattern, "*"), w.name); ok {
			cases = append(cases, w)
		}
	}
	return cases
}

func sweepProgram(name string) (loader, bool) {
	for _, workloads := range sweeps() {
		if i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name }); i >= 0 {
			return workloads[i].load, true
		}
	}
	return nil, false
}

// sample keeps the cases that are neither too slow to sweep, nor repeats.
func sample(count int, draw func(random *rand.Rand) (w workload, ok bool)) (cases []workload) {
	for random := rand.New(rand.NewPCG(3, 4)); len(cases) < count; {
		if w, ok := draw(random); ok && !slices.ContainsFunc(cases, func(c workload) bool { return c.name == w.name }) {
			cases = append(cases, w)
		}
	}
	return cases
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// between gives each doubling from low to high the same chance.
func between(random *rand.Rand, low, high int) int {
	return int(float64(low) * math.Pow(float64(high+1)/float64(low), random.Float64()))
}

func randomMatmul(random *rand.Rand) (workload, bool) {
	size := func() int { return pick(random, between(random, 1, 2048), 1+random.IntN(2048)) }
	rows, depth, columns := size(), size(), size()
	flips := [2]int{random.IntN(2), random.IntN(2)}
	a, b := []int{rows, depth}, []int{depth, columns}
	for i, sizes := range [][]int{a, b} {
		sizes[0], sizes[1] = sizes[flips[i]], sizes[1-flips[i]]
	}
	w := workload{inputs: []filler{normal(a...), normal(b...)}, flops: 2 * float64(rows*depth*columns)}
	kind, second := "input", "x1"
	if random.IntN(2) == 0 {
		kind, second, w.inputs, w.constants = "constant", "c0", w.inputs[:1], w.inputs[1:]
	}
	w.name = fmt.Sprintf("%dx%dx%d %c%c %s", rows, depth, columns, "NT"[flips[0]], "NT"[flips[1]], kind)
	w.onnx = fmt.Sprintf("y = Gemm<transA=%d, transB=%d>(x0, %s)", flips[0], flips[1], second)
	w.load = compiled(func(x, c []tenon.Tensor) tenon.Tensor {
		operands := slices.Concat(x, c)
		for i, flip := range flips {
			if flip == 1 {
				operands[i] = operands[i].SwapAxes(0, 1)
			}
		}
		return operands[0].MatMul(operands[1])
	})
	return w, true
}

func randomConv(random *rand.Rand) (workload, bool) {
	const mostFlops, mostElements = 2e9, 4 << 20
	channels := func() int { return pick(random, between(random, 1, 512), 8*between(random, 1, 64)) }
	in := channels()
	c := convolution{
		out:      channels(),
		taps:     pick(random, 1, 3, 3, 3, 5, 7),
		stride:   pick(random, 1, 1, 2),
		dilation: pick(random, 1, 1, 1, 2),
		groups:   1,
	}
	spatial := []int{between(random, 7, 128), between(random, 7, 128)}
	if random.IntN(3) == 0 {
		spatial, c.taps = []int{between(random, 50, 16000)}, pick(random, c.taps, 3+2*random.IntN(15))
	}
	switch random.IntN(6) {
	case 0:
		c.out, c.groups = in, in
	case 1:
		c.groups = pick(random, 2, 4, 8, 32)
		in, c.out = max(in/c.groups, 1)*c.groups, max(c.out/c.groups, 1)*c.groups
	case 2:
		c.transposed, c.taps, c.stride, c.dilation = true, pick(random, 2, 3, 4, 8), pick(random, 2, 2, 4), 1
	}
	n, x := newNetwork(slices.Concat([]int{pick(random, 1, 1, 2, 4), in}, spatial)...)
	y := n.relu(n.conv(x, c))
	smallEnough := n.flops <= mostFlops && wire.Count(x.sizes)+wire.Count(y.sizes) <= mostElements
	return n.workload(fmt.Sprintf("%v %+v", x.sizes, c)), smallEnough
}

// writeSweep sums up a sweep's ratios, and lists the worst.
func (r *report) writeSweep(text *strings.Builder, name string) {
	const listed = 24
	ratioOf := func(r *row) float64 {
		_, ratio := r.ratio()
		return ratio
	}
	rows := slices.DeleteFunc(slices.Clone(r.rows), func(r *row) bool { return r.sweep != name || ratioOf(r) == 0 })
	if len(rows) == 0 {
		return
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(ratioOf(a), ratioOf(b)) })
	var ratios []float64
	var logs float64
	for _, row := range rows {
		ratios = append(ratios, ratioOf(row))
		logs += math.Log(ratioOf(row))
	}
	fmt.Fprintf(text, "\n%s: the median ratio of %d is %.2fx, and the geometric mean %.2fx.\n",
		name, len(rows), wire.Median(ratios), math.Exp(logs/float64(len(rows))))
	text.WriteString("The worst first, with the microseconds of Tenon and of the fastest peer:\n")
	for _, row := range rows[:min(listed, len(rows))] {
		peer, ratio := row.ratio()
		ours, theirs := microseconds(wire.Median(row.seconds[tenonName])), microseconds(wire.Median(row.seconds[peer]))
		fmt.Fprintf(text, "%6.2fx %8s %8s %-11s  %s\n", ratio, ours, theirs, peer, row.name)
	}
}
