package lora

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// Config is PEFT's LoraConfig. Modules have their names in transformers, and patterns are Python's regular expressions.
// The zero value gives every linear layer but the head an update of rank 8.
type Config struct {
	// Rank is 8 if it is 0.
	Rank int `json:"r"`
	// Alpha is 8 if it is 0. An update is scaled by Alpha / Rank, or with RSLoRA by Alpha / √Rank.
	Alpha  float64 `json:"lora_alpha"`
	RSLoRA bool    `json:"use_rslora"`
	// Dropout is the rate for the inputs of the updates, in training.
	Dropout float64 `json:"lora_dropout"`

	// Targets are the linear layers and embeddings that get an update, less those of Exclude.
	// The zero value is PEFT's "all-linear".
	Targets Modules `json:"target_modules"`
	Exclude Modules `json:"exclude_modules"`
	// Layers, if not empty, keeps the Names of Targets to the layers with these numbers.
	Layers []int `json:"layers_to_transform"`
	// LayerLists, if not empty, are patterns for the lists that Layers counts in, such as "layers".
	LayerLists []string `json:"layers_pattern"`

	// Ranks and Alphas are for the modules whose names end in a pattern. The first in sorted order counts.
	Ranks  map[string]int     `json:"rank_pattern"`
	Alphas map[string]float64 `json:"alpha_pattern"`

	// ModulesToSave are trained and stored whole, such as a classifier's head.
	ModulesToSave []string `json:"modules_to_save"`
	// Bias says which of the model's biases are too: "none" or "", "all", or "lora_only" for those of the Targets.
	Bias string `json:"bias"`

	// These describe the model, which sets them in a new adapter. Task is such as "CAUSAL_LM" or "SEQ_CLS".
	Task        string `json:"task_type,omitempty"`
	BaseModel   string `json:"base_model_name_or_path,omitempty"`
	FanInFanOut bool   `json:"fan_in_fan_out"`
}

// Modules picks parts of a model, by one of its fields.
type Modules struct {
	Names   []string // whole, or their last parts, such as "q_proj"
	Pattern string   // for a whole name
}

// MarshalJSON writes a list or a string.
func (m Modules) MarshalJSON() ([]byte, error) {
	if m.Pattern != "" {
		return json.Marshal(m.Pattern)
	}
	return json.Marshal(m.Names)
}

// UnmarshalJSON reads a list or a string.
func (m *Modules) UnmarshalJSON(data []byte) error {
	*m = Modules{}
	if json.Unmarshal(data, &m.Pattern) == nil {
		return nil
	}
	return json.Unmarshal(data, &m.Names)
}

const (
	allLinear   = "all-linear"
	defaultRank = 8 // and alpha
)

// oneOrMany is a list that may be written as its only element.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]T)(l)) == nil {
		return nil
	}
	*l = make([]T, 1)
	return json.Unmarshal(data, &(*l)[0])
}

// followed are the settings that Config holds.
var followed = []string{
	"r", "lora_alpha", "use_rslora", "lora_dropout", "target_modules", "exclude_modules", "layers_to_transform",
	"layers_pattern", "rank_pattern", "alpha_pattern", "modules_to_save", "bias", "task_type",
	"base_model_name_or_path", "fan_in_fan_out",
}

// inert are the settings that cannot change what a stored adapter computes, or only beside one that is refused.
var inert = []string{
	"auto_mapping", "inference_mode", "peft_version", "revision", "runtime_config",
	"megatron_core", "qalora_group_size", "eva_config",
}

// plainStarts are the values of init_lora_weights that leave the model's own weights as they are.
var plainStarts = []any{true, false, "gaussian", "eva", "orthogonal"}

func readConfig(path string) (Config, error) {
	var settings map[string]any
	if err := textfile.ReadJSON(path, &settings); err != nil {
		return Config{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if value := settings[name]; !isSupported(name, value) {
			return Config{}, fmt.Errorf("%s: setting %.100q is %.100s: %w",
				path, name, fmt.Sprint(value), errors.ErrUnsupported)
		}
	}
	stored := struct {
		Config
		Layers     oneOrMany[int]    `json:"layers_to_transform"`
		LayerLists oneOrMany[string] `json:"layers_pattern"`
	}{Config: Config{Rank: defaultRank, Alpha: defaultRank}}
	if err := textfile.ReadJSON(path, &stored); err != nil {
		return Config{}, err
	}
	c := stored.Config
	c.Layers, c.LayerLists = stored.Layers, slices.DeleteFunc(stored.LayerLists, func(s string) bool { return s == "" })
	if strings.EqualFold(c.Targets.Pattern, allLinear) {
		c.Targets = Modules{}
	}
	switch {
	case settings["peft_type"] == nil:
		return c, fmt.Errorf("%s has no peft_type", path)
	case c.Rank == 0 || c.Alpha == 0:
		return c, fmt.Errorf("%s: neither r nor lora_alpha can be 0", path)
	}
	return c, nil
}

// isSupported takes a setting that it does not know only if that is turned off.
func isSupported(name string, value any) bool {
	switch {
	case name == "peft_type":
		return value == "LORA"
	case name == "init_lora_weights":
		return slices.Contains(plainStarts, value)
	case slices.Contains(followed, name) || slices.Contains(inert, name):
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == false
}

// marshal spells out the defaults, and leaves no null where PEFT expects a dictionary.
func (c Config) marshal() ([]byte, error) {
	c.Rank, c.Alpha, c.Bias = cmp.Or(c.Rank, defaultRank), cmp.Or(c.Alpha, defaultRank), cmp.Or(c.Bias, "none")
	if len(c.Targets.Names) == 0 && c.Targets.Pattern == "" {
		c.Targets.Pattern = allLinear
	}
	if c.Ranks == nil {
		c.Ranks = map[string]int{}
	}
	if c.Alphas == nil {
		c.Alphas = map[string]float64{}
	}
	if len(c.Layers) == 0 {
		c.Layers, c.LayerLists = nil, nil
	}
	text, err := json.MarshalIndent(struct {
		Type string `json:"peft_type"`
		Config
	}{"LORA", c}, "", "  ")
	return append(text, '\n'), err
}
