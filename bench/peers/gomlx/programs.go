package main

import "github.com/gomlx/compute"

type values = []compute.Value

// A graph is a function being built, with its inputs x and constants c.
type graph struct {
	compute.Function
	x, c  values
	model string
}

// programs holds the forms of each workload, which use the fused operations where there are any.
// The Go back end has no top-k, and its sort interprets the comparison, taking many seconds a call.
var programs = map[string][]func(g graph) values{
	"matmul": {func(g graph) values { return values{g.matMul(g.x[0], g.x[1])} }},
	"linear": {
		func(g graph) values { return values{g.matMul(g.x[0], g.c[0])} },
		func(g graph) values { return values{g.dense(g.x[0], g.c[0], nil, compute.ActivationNone)} },
	},
	"gelu-chain": {func(g graph) values {
		return values{g.activate(must(g.Add(must(g.Mul(g.x[0], g.x[1])), g.x[2])), compute.ActivationGeluApproximate)}
	}},
	"softmax":   {func(g graph) values { return values{must(g.FusedSoftmax(g.x[0], 1))} }},
	"layernorm": {func(g graph) values { return values{g.layerNorm(g.x[0], g.c[0], g.c[1], 1e-5)} }},
	"attention": {attention},
	"conv":      {conv},
	"cumsum":    {func(g graph) values { return values{must(g.CumSum(g.x[0], 1, compute.CumSumOptions{}))} }},
	"tiny-mlp": {func(g graph) values {
		hidden := g.dense(g.x[0], g.c[0], g.c[1], compute.ActivationRelu)
		return values{g.dense(hidden, g.c[2], g.c[3], compute.ActivationNone)}
	}},
	"minilm": {
		func(g graph) values { return bert(g, false) },
		func(g graph) values { return bert(g, true) },
	},
}

func (g graph) sizes(x compute.Value) []int { return must(g.Shape(x)).Dimensions }

func (g graph) matMul(a, b compute.Value) compute.Value {
	return must(g.DotGeneral(a, []int{1}, nil, b, []int{0}, nil, compute.DotGeneralConfig{}))
}

func (g graph) dense(x, weight, bias compute.Value, then compute.ActivationType) compute.Value {
	return must(g.FusedDense(x, weight, bias, compute.DenseConfig{Activation: compute.ActivationConfig{Type: then}}))
}

func (g graph) activate(x compute.Value, with compute.ActivationType) compute.Value {
	return must(g.FusedActivation(x, compute.ActivationConfig{Type: with}))
}

func (g graph) layerNorm(x, scale, bias compute.Value, epsilon float64) compute.Value {
	config := compute.FusedLayerNormConfig{Axes: []int{len(g.sizes(x)) - 1}, Epsilon: epsilon}
	return must(g.FusedLayerNorm(x, scale, bias, config))
}

// attend views q, k and v with four axes of these sizes, and returns a result of q's sizes.
func (g graph) attend(
	qkv values, sizes []int, layout compute.AttentionAxesLayout, config *compute.ScaledDotProductAttentionConfig,
) compute.Value {
	view := func(i int) compute.Value { return must(g.Reshape(qkv[i], sizes...)) }
	seen, _, err := g.FusedScaledDotProductAttention(view(0), view(1), view(2), layout, config)
	return must(g.Reshape(must(seen, err), g.sizes(qkv[0])...))
}

func attention(g graph) values {
	sizes := append([]int{1}, g.sizes(g.x[0])...)
	causal := &compute.ScaledDotProductAttentionConfig{Causal: true}
	return values{g.attend(g.x, sizes, compute.AttentionAxesLayoutBHSD, causal)}
}

func conv(g graph) values {
	spatial, ones := []int{2, 3}, []int{1, 1}
	axes := compute.ConvolveAxesConfig{
		InputChannels: 1, InputSpatial: spatial,
		KernelInputChannels: 1, KernelSpatial: spatial,
		OutputChannels: 1, OutputSpatial: spatial,
	}
	y := must(g.ConvGeneral(g.x[0], g.c[0], axes, ones, [][2]int{{1, 1}, {1, 1}}, ones, ones, 1, 1))
	return values{g.activate(y, compute.ActivationRelu)}
}
