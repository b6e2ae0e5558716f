package adapt

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/nn"
)

// New returns an adapter that changes nothing yet, and starts as PEFT's do. Base is the model's name.
func (l Layout) New(rng *tenon.RNG, c lora.Config, base string) (lora.Adapter, error) {
	if rng == nil {
		return lora.Adapter{}, fmt.Errorf("adapter: the RNG is nil: %w", tenon.ErrValue)
	}
	asked := c.ModulesToSave
	c.Task, c.BaseModel = l.Task, cmp.Or(c.BaseModel, base)
	c.ModulesToSave = slices.Compact(slices.Sorted(slices.Values(slices.Concat(asked, l.Heads))))
	r := newRules(c)
	a := lora.Adapter{Config: r.Config, Weights: map[string]tenon.Tensor{}}
	var targets []string
	for _, name := range slices.Sorted(maps.Keys(l.Modules)) {
		m, weight := l.Modules[name], l.Original(name)
		module := moduleOf(weight)
		if m.Apart && r.allLinear() || r.saves(weight) || !r.targets(module) || r.err != nil {
			continue
		}
		ends := factorNames[m.Table != nil]
		a.Weights[module+ends[0]], a.Weights[module+ends[1]] = m.newFactors(rng, r.rankOf(module))
		a.Config.FanInFanOut = a.Config.FanInFanOut || l.Transposed(name)
		targets = append(targets, module)
	}
	saved := l.addWholeWeights(a, r, targets)

	for _, name := range c.Targets.Names {
		if !slices.ContainsFunc(targets, func(module string) bool { return endsIn(module, []string{name}) }) {
			r.fail("target %.200q is none of the model's linear layers or embeddings", name)
		}
	}
	for _, name := range asked {
		if l.Heads != nil && (name == "score" || name == "pre_classifier") { // PEFT lists these for every classifier
			continue
		}
		if !slices.ContainsFunc(saved, func(weight string) bool { return strings.Contains(weight, name+".") }) {
			r.fail("the model has no module %.200q that can be saved", name)
		}
	}
	if len(targets) == 0 {
		r.fail("no module is among the targets")
	}
	if r.allLinear() { // as PEFT does, so that it finds the same ones
		a.Config.Targets.Names = targets
	}
	if r.err != nil {
		return lora.Adapter{}, r.err
	}
	return a, nil
}

// newFactors returns a pair whose product is 0.
func (m Module) newFactors(rng *tenon.RNG, rank int) (a, b tenon.Tensor) {
	ofA, ofB := tenon.NewShape(tenon.F32, rank, m.In), tenon.NewShape(tenon.F32, m.Out, rank)
	if m.Table != nil {
		return tenon.Full(ofA, 0), nn.Normal(rng, ofB, 1)
	}
	return nn.Uniform(rng, ofA, 1/math.Sqrt(float64(m.In))), tenon.Full(ofB, 0)
}

// addWholeWeights copies the modules to save and the biases to train, and returns the names of the first.
func (l Layout) addWholeWeights(a lora.Adapter, r *rules, targets []string) (saved []string) {
	for name, slot := range l.Weights {
		weight, t := l.Original(name), slot.Cast(tenon.F32)
		isBias, isTarget := strings.HasSuffix(weight, ".bias"), slices.Contains(targets, moduleOf(weight))
		switch {
		case r.saves(weight):
			saved = append(saved, weight)
		case isBias && isTarget && (r.Bias == "all" || r.Bias == "lora_only"):
			weight = moduleOf(weight) + wrapped + "bias"
		case !isBias || r.Bias != "all":
			continue
		}
		if l.Transposed(name) {
			t = t.Permute()
		}
		// The product is a new tensor of floats, so that training may donate it.
		a.Weights[weight] = t.Named(slices.Repeat([]tenon.Axis{tenon.Unnamed}, t.Rank())...).MulScalar(1)
	}
	return saved
}
