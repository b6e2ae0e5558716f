package llama

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// ropeConfig says how positions turn the queries and keys.
type ropeConfig struct {
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
	Base    float64 `json:"rope_theta"`
	Turned  float64 `json:"partial_rotary_factor"`

	// A context of the Original length is stretched by Factor.
	Factor   float64 `json:"factor"`
	Original float64 `json:"original_max_position_embeddings"`

	// A pair that turns fewer times than the first number in the original context
	// is slowed in full, and one that turns more often than the second not at all.
	LlamaSlow float64 `json:"low_freq_factor"`
	LlamaFast float64 `json:"high_freq_factor"`
	YarnSlow  float64 `json:"beta_slow"`
	YarnFast  float64 `json:"beta_fast"`

	YarnGain float64 `json:"attention_factor"`
}

var ropeKeys = []string{
	"rope_type", "type", "rope_theta", "partial_rotary_factor", "factor", "original_max_position_embeddings",
	"low_freq_factor", "high_freq_factor", "beta_slow", "beta_fast", "attention_factor",
}

var defaultRope = ropeConfig{Base: 10000, Turned: 1, Factor: 1, LlamaSlow: 1, LlamaFast: 4, YarnSlow: 1, YarnFast: 32}

// ropeFields are the places in config.json where versions of transformers keep a ropeConfig.
type ropeFields struct {
	Base       float64        `json:"rope_theta"`
	Turned     float64        `json:"partial_rotary_factor"`
	Scaling    map[string]any `json:"rope_scaling"`
	Parameters map[string]any `json:"rope_parameters"`
}

func (f ropeFields) readRope() (ropeConfig, error) {
	r, fields := defaultRope, f.Scaling
	r.Base, r.Turned = cmp.Or(f.Base, r.Base), cmp.Or(f.Turned, r.Turned)
	if len(fields) == 0 {
		fields = f.Parameters
	}
	text, err := json.Marshal(fields)
	err = cmp.Or(err, json.Unmarshal(text, &r))
	if err != nil {
		return r, fmt.Errorf("the rope settings: %w", err)
	}
	r.Type = cmp.Or(r.Type, r.OldType)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(ropeKeys, name) && fields[name] != nil {
			return r, cmp.Or(r.checkType(), pretrained.Unsupported("rope setting", name))
		}
	}
	return r, nil
}

func (r ropeConfig) checkType() error {
	// Dynamic scaling changes nothing within the context length.
	if !slices.Contains([]string{"", "default", "dynamic", "linear", "llama3", "yarn"}, r.Type) {
		return pretrained.Unsupported("rope_type", r.Type)
	}
	return nil
}

func (r ropeConfig) check() error {
	switch {
	case r.Turned != 1:
		return pretrained.Unsupported("setting", "partial_rotary_factor")
	case !(r.Base > 1):
		return fmt.Errorf("rope_theta is %v, and must be more than 1", r.Base)
	case !(min(r.Factor, r.Original, r.LlamaSlow, r.YarnSlow) > 0),
		r.LlamaFast < r.LlamaSlow,
		r.YarnFast < r.YarnSlow:
		return fmt.Errorf("the factors of %q rope scaling must be positive, and the high ones no less than the low",
			r.Type)
	}
	return r.checkType()
}

// A rotation is a ropeConfig, worked out.
type rotation struct {
	tenon.RopeOptions
	scoreScale float64
}

func (r ropeConfig) rotation(width int) rotation {
	frequencies := make([]float32, width/2)
	for pair := range frequencies {
		frequency := math.Pow(r.Base, -2*float64(pair)/float64(width))
		slowed := min(max(r.slowedShare(pair, width, frequency), 0), 1)
		frequencies[pair] = float32(frequency * (1 - slowed + slowed/r.Factor))
	}
	gain := 1.0
	if r.Type == "yarn" {
		gain = cmp.Or(r.YarnGain, 1+0.1*math.Log(max(r.Factor, 1)))
	}
	return rotation{tenon.RopeOptions{Frequencies: tenon.Wrap(frequencies)}, gain * gain / math.Sqrt(float64(width))}
}

// slowedShare is 0 or less for a pair that keeps its frequency, and 1 or more for one that Factor divides.
func (r ropeConfig) slowedShare(pair, width int, frequency float64) float64 {
	switch r.Type {
	case "linear":
		return 1
	case "llama3":
		turns := r.Original * frequency / (2 * math.Pi)
		return (r.LlamaFast - turns) / (r.LlamaFast - r.LlamaSlow)
	case "yarn":
		pairTurning := func(times float64) float64 {
			return float64(width) * math.Log(r.Original/(times*2*math.Pi)) / (2 * math.Log(r.Base))
		}
		first := max(math.Floor(pairTurning(r.YarnFast)), 0)
		last := min(math.Ceil(pairTurning(r.YarnSlow)), float64(width-1))
		return (float64(pair) - first) / cmp.Or(last-first, 0.001)
	}
	return 0
}
