package decoder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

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

	YarnRounds bool    `json:"truncate"`
	Gain       float64 `json:"attention_factor"`

	// These divide each pair's frequency. LongRoPE takes the second for a sequence past the original context.
	Divisors     []float64 `json:"short_factor"`
	LongDivisors []float64 `json:"long_factor"`

	interleaved bool
}

var ropeKeys = []string{
	"rope_type", "type", "rope_theta", "partial_rotary_factor", "factor", "original_max_position_embeddings",
	"low_freq_factor", "high_freq_factor", "beta_slow", "beta_fast", "truncate", "attention_factor",
	"short_factor", "long_factor",
	"mrope_section", "mrope_interleaved", // a token of text has the same position in every section
}

var ropeTypes = []string{"", "default", "dynamic", "linear", "llama3", "yarn", "longrope", "proportional"}

// defaultRope has a Factor of NaN, so that one which is left out can be told from a wrong one.
var defaultRope = ropeConfig{
	Base: 10000, Turned: 1, Factor: math.NaN(), LlamaSlow: 1, LlamaFast: 4, YarnSlow: 1, YarnFast: 32, YarnRounds: true,
}

// ropeFields are the places in config.json where versions of transformers keep a ropeConfig.
type ropeFields struct {
	Base       float64        `json:"rope_theta"`
	Turned     float64        `json:"partial_rotary_factor"`
	Scaling    map[string]any `json:"rope_scaling"`
	Parameters map[string]any `json:"rope_parameters"`

	byKind bool // whether Parameters has an entry for each kind of layer
}

// readRope lays the settings for a kind of layer over r. The older fields are those of full attention.
func (f ropeFields) readRope(r *ropeConfig, kind string) error {
	fields := f.Parameters
	if f.byKind {
		fields, _ = fields[kind].(map[string]any)
	}
	if kind != fullAttention {
		return r.read(fields)
	}
	r.Base, r.Turned = cmp.Or(f.Base, r.Base), cmp.Or(f.Turned, r.Turned)
	switch {
	case len(f.Scaling) == 0:
		return r.read(fields)
	case f.byKind:
		return cmp.Or(r.read(fields), r.read(f.Scaling))
	}
	return r.read(f.Scaling)
}

func (r *ropeConfig) read(fields map[string]any) error {
	text, err := json.Marshal(fields)
	err = cmp.Or(err, json.Unmarshal(text, r))
	if err != nil {
		return fmt.Errorf("the rope settings: %w", err)
	}
	if fields["rope_type"] == nil {
		r.Type = cmp.Or(r.OldType, r.Type)
	}
	if r.Type == "su" { // Phi-3's first name for it
		r.Type = "longrope"
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(ropeKeys, name) && fields[name] != nil {
			return cmp.Or(r.checkType(), pretrained.Unsupported("rope setting", name))
		}
	}
	return nil
}

func (r *ropeConfig) checkType() error {
	if !slices.Contains(ropeTypes, r.Type) {
		return pretrained.Unsupported("rope_type", r.Type)
	}
	return nil
}

// complete works out what is left out, from max_position_embeddings.
func (r *ropeConfig) complete(positions int) {
	if r.Original == 0 || r.Type == "dynamic" {
		r.Original = float64(positions)
	}
	switch {
	case !math.IsNaN(r.Factor):
	case r.Type == "yarn" || r.Type == "longrope":
		r.Factor = float64(positions) / r.Original
	default:
		r.Factor = 1
	}
}

func (r *ropeConfig) check(headWidth int) error {
	switch {
	case !(r.Turned > 0 && r.Turned <= 1) || r.width(headWidth) < 2 || r.width(headWidth)%2 != 0:
		return fmt.Errorf("partial_rotary_factor %v does not leave pairs of %d channels", r.Turned, headWidth)
	case r.interleaved && (r.Type == "dynamic" || r.Type == "longrope"): // see [rotation.turnEach]
		return pretrained.Unsupported("rope scaling for this architecture's GGUF files", r.Type)
	case !(r.Base > 1):
		return fmt.Errorf("rope_theta is %v, and must be more than 1", r.Base)
	case !(min(r.Factor, r.Original, r.LlamaSlow, r.YarnSlow) > 0),
		r.LlamaFast < r.LlamaSlow,
		r.YarnFast < r.YarnSlow:
		return fmt.Errorf("the factors of %q rope scaling must be positive, and the high ones no less than the low",
			r.Type)
	}
	for _, divisors := range [][]float64{r.Divisors, r.LongDivisors} {
		pairs, given := r.width(headWidth)/2, divisors != nil || r.Type == "longrope"
		if given && (len(divisors) != pairs || !(slices.Min(divisors) > 0)) {
			return fmt.Errorf("the rope's factors, such as short_factor, must be %d positive numbers", pairs)
		}
	}
	return r.checkType()
}

// width returns how many of a head's channels are in pairs.
func (r *ropeConfig) width(headWidth int) int {
	if r.Type == "proportional" { // whose last pairs have a frequency of 0
		return headWidth
	}
	const roundingError = 1e-6 // of a factor that was worked out from a width
	return int(float64(headWidth)*r.Turned + roundingError)
}

// extend returns the context length. Configs that turn on these scalings mostly keep the length that was trained.
func (r *ropeConfig) extend(positions int) int {
	if r.Type != "yarn" && r.Type != "dynamic" || !(r.Factor > 1) {
		return positions
	}
	return max(positions, int(min(r.Original*r.Factor, pretrained.LargestSize)))
}
