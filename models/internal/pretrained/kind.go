package pretrained

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// packages gives the package under models that loads each model_type.
var packages = map[string]string{
	"bert": "bert", "roberta": "bert", "xlm-roberta": "bert", "camembert": "bert", "distilbert": "bert",
	"mpnet": "bert", "electra": "bert", "deberta-v2": "bert", "modernbert": "bert", "nomic_bert": "bert",

	"gpt2": "gpt2",

	"llama": "llama", "mistral": "llama", "mixtral": "llama", "phi3": "llama", "smollm3": "llama", "granite": "llama",
	"qwen2": "llama", "qwen3": "llama", "qwen3_moe": "llama", "lfm2": "llama",
	"qwen3_5": "llama", "qwen3_5_text": "llama", "qwen3_5_moe": "llama", "qwen3_5_moe_text": "llama",
	"gemma2": "llama", "gemma3": "llama", "gemma3_text": "llama", "gemma4": "llama", "gemma4_text": "llama",

	"t5": "seq2seq", "mt5": "seq2seq", "bart": "seq2seq",

	"whisper": "whisper",

	"vit": "vision", "dinov2": "vision", "dinov2_with_registers": "vision", "resnet": "vision", Timm: "vision",
	"clip": "vision", "clip_vision_model": "vision", "siglip": "vision", "siglip_vision_model": "vision",
}

// ModelTypes returns every model_type that loads, in order.
func ModelTypes() []string { return slices.Sorted(maps.Keys(packages)) }

// publishedCode are classes that checkpoints still carry, though transformers has taken them in.
var publishedCode = []string{"Phi3ForCausalLM"}

// Timm is the type of every model from that library, whose configs have no model_type.
const Timm = "timm_wrapper"

// A Kind is what config.json says that a model is.
type Kind struct {
	Type   string // the model_type
	Class  string // transformers' class, such as "BertForTokenClassification"; may be empty
	Labels int    // how many it tells apart, or 0 if the config does not say
	Task   string // the only subcommand, if its other files decide that

	NewHead bool // whether its head is not the checkpoint's

	customCode string // the class that its own Python code defines
	quantized  bool
}

// Kind reads the parts of config.json that every architecture has.
func (f Folder) Kind() (Kind, error) {
	var c struct {
		Type          string         `json:"model_type"`
		Architectures []string       `json:"architectures"`
		Labels        map[string]any `json:"id2label"`
		Quantization  map[string]any `json:"quantization_config"`
		CustomCode    map[string]any `json:"auto_map"`
		Timm          map[string]any `json:"pretrained_cfg"`
	}
	if err := f.Config(&c); err != nil {
		return Kind{}, err
	}
	k := Kind{Type: c.Type, Labels: len(c.Labels), quantized: c.Quantization != nil}
	if len(c.Architectures) > 0 {
		k.Class = c.Architectures[0]
	}
	for _, auto := range slices.Sorted(maps.Keys(c.CustomCode)) {
		if strings.HasPrefix(auto, "AutoModel") && k.customCode == "" {
			k.customCode = fmt.Sprint(c.CustomCode[auto])
		}
	}
	switch {
	case k.Type != "":
	case c.Timm != nil:
		k.Type = Timm
	case k.Class == "":
		return k, errors.New("config.json has no model_type")
	case strings.HasPrefix(k.Class, "Bert"): // the oldest configs
		k.Type = "bert"
	default:
		k.Type = k.Class
	}
	if !slices.Contains(embeddingDecoders, k.Type) {
		return k, nil
	}
	pools, err := f.In("").pools()
	if pools {
		k.Task = "embed"
	}
	return k, err
}

// embeddingDecoders are the language models that package bert can run, if their files say how to pool.
var embeddingDecoders = []string{"llama", "mistral", "qwen2", "qwen3", "gemma2", "gemma3_text"}

// pools reports whether the folder has a Pooling module of sentence-transformers.
func (f Folder) pools() (bool, error) {
	var modules []struct{ Type string }
	if err := f.JSON("modules.json", &modules); err != nil && !IsAbsent(err) {
		return false, err
	}
	return slices.ContainsFunc(modules, func(m struct{ Type string }) bool {
		return strings.HasSuffix(m.Type, ".Pooling")
	}), nil
}

// KindFor is Kind for a package's Load. It refuses a model that is not that package's, and says what to use instead.
func (f Folder) KindFor(loader string) (Kind, error) {
	k, err := f.Kind()
	switch {
	case err != nil:
	case k.Package() == "":
		err = fmt.Errorf("config.json: %w", Unsupported("architecture", k.Type))
	case k.Package() != loader && packages[k.Type] != loader:
		err = fmt.Errorf("config.json: %w for package %s; use package %s, or %s",
			Unsupported("architecture", k.Type), loader, k.Package(), k.commands())
	case k.customCode != "" && !slices.Contains(publishedCode, k.customCode[strings.LastIndex(k.customCode, ".")+1:]) &&
		k.Type != "nomic_bert": // whose published code package bert follows
		err = fmt.Errorf("config.json: %w", Unsupported("custom architecture", k.customCode))
	case k.quantized:
		err = fmt.Errorf("config.json: %w", Unsupported("setting", "quantization_config"))
	}
	return k, err
}

// Package returns the package that loads the model, or "" if none does.
func (k Kind) Package() string {
	if k.Task == "embed" && slices.Contains(embeddingDecoders, k.Type) {
		return "bert"
	}
	return packages[k.Type]
}

// Tasks returns the subcommands that run the model, the most usual first.
func (k Kind) Tasks() []string {
	switch k.Package() {
	case "vision":
		return k.imageTasks()
	case "seq2seq":
		if k.Type == "bart" && k.Class == "BartForSequenceClassification" {
			return []string{"classify"}
		}
		return []string{"generate"}
	case "gpt2", "llama":
		return []string{"generate"}
	case "whisper":
		return []string{"transcribe"}
	case "bert":
		return k.encoderTasks()
	}
	return nil
}

func (k Kind) imageTasks() []string {
	switch {
	case strings.HasSuffix(k.Class, "ForImageClassification") || k.Type == Timm:
		return []string{"classify", "embed"}
	case k.Type == "clip" || k.Type == "siglip" || k.Class == "":
		return []string{"embed", "classify"}
	}
	return []string{"embed"}
}

// encoderTasks goes by a text encoder's head. One that was only for pretraining is ignored.
func (k Kind) encoderTasks() []string {
	switch classifies := strings.HasSuffix(k.Class, "ForSequenceClassification"); {
	case k.Task != "":
		return []string{k.Task}
	case classifies && k.Labels == 1:
		return []string{"rerank", "classify"}
	case classifies:
		return []string{"classify"}
	case strings.HasSuffix(k.Class, "ForTokenClassification"):
		return []string{"entities"}
	case strings.HasSuffix(k.Class, "ForQuestionAnswering"):
		return []string{"answer"}
	}
	return []string{"embed"}
}

func (k Kind) commands() string { return "tenon " + strings.Join(k.Tasks(), " or tenon ") }

// Require returns an error that names the right subcommand, unless the model can do a task.
func (k Kind) Require(task string) error {
	if slices.Contains(k.Tasks(), task) {
		return nil
	}
	return unsupportedError(fmt.Sprintf("%s does not apply to this %.100s model; use %s", task, k.Type, k.commands()))
}
