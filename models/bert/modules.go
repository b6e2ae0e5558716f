package bert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

// module is an entry of a sentence-transformers model's modules.json.
type module struct {
	Path string `json:"path"`
	Type string `json:"type"`
}

// is reports whether m is of a class of sentence-transformers, whose packages move between releases.
func (m module) is(class string) bool {
	return strings.HasPrefix(m.Type, "sentence_transformers.") && strings.HasSuffix(m.Type, "."+class)
}

var errNoPooling = errors.New("modules.json lists no Pooling module, so the model gives no sentence embeddings")

// readModules returns the encoder, and then what follows it: nothing, for a model of transformers.
func readModules(root pretrained.Folder) ([]module, error) {
	var modules []module
	if err := root.OptionalJSON("modules.json", &modules); err != nil {
		return nil, err
	}
	if modules == nil {
		return []module{{}}, nil
	}
	for i, m := range modules {
		var expected bool
		switch i {
		case 0:
			expected = m.is("Transformer")
		case 1:
			expected = m.is("Pooling")
		default:
			expected = m.is("Dense") || m.is("LayerNorm") || m.is("Normalize")
		}
		if !expected {
			return nil, fmt.Errorf("modules.json: %w in place %d", pretrained.Unsupported("module", m.Type), i)
		}
	}
	if len(modules) == 0 {
		return nil, errNoPooling
	}
	return modules, nil
}

// settings is config_sentence_transformers.json.
type settings struct {
	Prompts       map[string]string `json:"prompts"`
	DefaultPrompt string            `json:"default_prompt_name"`
	Width         int               `json:"truncate_dim"`
	Class         string            `json:"model_type"`
	Activation    string            `json:"activation_fn"` // of a CrossEncoder
}

func readSettings(root pretrained.Folder) (s settings, err error) {
	const file = "config_sentence_transformers.json"
	if err := root.OptionalJSON(file, &s); err != nil {
		return s, err
	}
	if _, listed := s.Prompts[s.DefaultPrompt]; !listed && s.DefaultPrompt != "" {
		return s, fmt.Errorf("%s: the default prompt %q is not among the prompts", file, s.DefaultPrompt)
	}
	if s.Width < 0 {
		return s, fmt.Errorf("%s: truncate_dim is negative", file)
	}
	return s, nil
}

func readPooler(root pretrained.Folder, modules []module, width int, s settings) (*pooler, error) {
	p := &pooler{modes: []string{"mean"}, width: width}
	for _, m := range modules {
		var err error
		switch from := root.In(m.Path); {
		case m.is("Pooling"):
			err = p.readModes(from)
		case m.is("Dense"):
			err = p.readDense(from)
		case m.is("LayerNorm"):
			err = p.readLayerNorm(from)
		default:
			err = p.readNormalize(from, m)
		}
		if err != nil {
			return nil, fmt.Errorf("module %q: %w", path.Base(m.Path), err)
		}
		p.normalized = m.is("Normalize")
	}
	p.width = min(p.width, cmp.Or(s.Width, p.width))
	return p, nil
}

// modeFlags is how older files choose poolings, in the order in which their results are joined.
var modeFlags = [][2]string{
	{"pooling_mode_cls_token", "cls"},
	{"pooling_mode_max_tokens", "max"},
	{"pooling_mode_mean_tokens", "mean"},
	{"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
	{"pooling_mode_weightedmean_tokens", "weightedmean"},
	{"pooling_mode_lasttoken", "lasttoken"},
}

func (p *pooler) readModes(from pretrained.Folder) error {
	var fields map[string]json.RawMessage
	if err := from.JSON("config.json", &fields); err != nil {
		return err
	}
	p.skipsPrompt = string(fields["include_prompt"]) == "false"
	modes, err := chosenModes(fields)
	if err != nil {
		return err
	}
	for _, mode := range modes {
		if poolings[mode] == nil {
			return pretrained.Unsupported("pooling_mode", mode)
		}
	}
	if len(modes) > 0 {
		p.modes, p.width = modes, p.width*len(modes)
	}
	return nil
}

func chosenModes(fields map[string]json.RawMessage) (modes []string, err error) {
	if chosen := fields["pooling_mode"]; chosen != nil && string(chosen) != "null" {
		if chosen[0] != '[' {
			chosen = fmt.Appendf(nil, "[%s]", chosen)
		}
		if json.Unmarshal(chosen, &modes) != nil {
			return nil, errors.New("pooling_mode is not a name or a list of names")
		}
		return modes, nil
	}
	for _, flag := range modeFlags {
		var set bool
		if value := fields[flag[0]]; value != nil && json.Unmarshal(value, &set) != nil {
			return nil, fmt.Errorf("%s is not true or false", flag[0])
		}
		if set {
			modes = append(modes, flag[1])
		}
	}
	return modes, nil
}

// torchActivations are by the name of their class in torch.nn.
var torchActivations = map[string]activation{
	"Identity": func(x tenon.Tensor) tenon.Tensor { return x },
	"Tanh":     tenon.Tensor.Tanh,
	"ReLU":     tenon.Tensor.Relu,
	"GELU":     tenon.Tensor.Gelu,
	"SiLU":     tenon.Tensor.Silu,
	"Sigmoid":  tenon.Tensor.Sigmoid,
}

func torchActivation(setting, class string) (activation, error) {
	activate := torchActivations[strings.TrimPrefix(path.Ext(class), ".")]
	if activate == nil || !strings.HasPrefix(class, "torch.") {
		return nil, pretrained.Unsupported(setting, class)
	}
	return activate, nil
}

// wiring says which of the pipeline's values a module reads and writes.
type wiring struct {
	Input  string `json:"module_input_name"`
	Output string `json:"module_output_name"`
}

func (w wiring) check() error {
	for _, name := range []string{w.Input, w.Output} {
		if name != "" && name != "sentence_embedding" {
			return pretrained.Unsupported("input or output", name)
		}
	}
	return nil
}

func (p *pooler) readNormalize(from pretrained.Folder, m module) error {
	var w wiring
	// Under its older name the module has no files, so a cache may not know that there are none.
	if m.Type != "sentence_transformers.models.Normalize" {
		if err := from.OptionalJSON("config.json", &w); err != nil {
			return err
		}
	}
	p.steps = append(p.steps, normalize)
	return w.check()
}

func (p *pooler) readDense(from pretrained.Folder) error {
	c := struct {
		Width      int    `json:"out_features"`
		Bias       bool   `json:"bias"`
		Activation string `json:"activation_function"`
		Residual   bool   `json:"use_residual"`
		wiring
	}{Bias: true, Activation: "torch.nn.Tanh"}
	if err := from.JSON("config.json", &c); err != nil {
		return err
	}
	if c.Output == "scores" { // the last module of a CrossEncoder
		c.Output, p.scores = "", true
	}
	activate, err := torchActivation("activation_function", c.Activation)
	switch {
	case err != nil:
		return err
	case c.Residual:
		return pretrained.Unsupported("setting", "use_residual")
	case c.check() != nil:
		return c.check()
	case c.Width < 1 || c.Width > pretrained.LargestSize:
		return fmt.Errorf("out_features must be from 1 to %d", pretrained.LargestSize)
	}
	dense := struct {
		Linear layer.Dense `safetensors:"linear"`
	}{layer.Linear(D.Of(p.width), D.Of(c.Width), c.Bias)}
	if err := from.Fill(&dense, nil); err != nil {
		return err
	}
	p.steps, p.width = append(p.steps, dense.Linear.Apply, activate), c.Width
	return nil
}

func (p *pooler) readLayerNorm(from pretrained.Folder) error {
	const torchEpsilon = 1e-5
	module := struct {
		Norm nn.LayerNorm `safetensors:"norm"`
	}{layer.LayerNorm(D.Of(p.width), torchEpsilon, true)}
	if err := from.Fill(&module, nil); err != nil {
		return err
	}
	p.steps = append(p.steps, module.Norm.Apply)
	return nil
}
