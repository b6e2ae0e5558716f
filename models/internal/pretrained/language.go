package pretrained

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/adapt"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// LanguageModel adds the folder's stop tokens, tokenizer and chat template to spec, and compiles network.
func (f Folder) LanguageModel(network lm.Network, spec lm.Spec, opts lm.Options) (*lm.Model, error) {
	paths := map[string]string{}
	optional := []string{
		"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja",
	}
	for _, file := range optional {
		if path, err := f.Path(file); err == nil {
			paths[file] = path
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	// Read now, since the files may change. A model without them still works on ids, so their errors wait.
	tok, tokErr := f.Tokenizer(tokenizer.LoadOptions{})
	var err error
	spec.Name = f.String()
	spec.StopTokens, err = stopTokens(paths, tok)
	if err != nil {
		return nil, err
	}
	spec.Defaults = configuredDefaults(paths["generation_config.json"])
	folder := filepath.Dir(paths["config.json"])
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) { return tok, tokErr }
	chat, chatErr := tokenizer.LoadChatTemplate(folder)
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return chat, chatErr }
	return NewLanguageModel(network, spec, opts)
}

// NewLanguageModel compiles a network that has its weights, with the cache that suits them and opts.
func NewLanguageModel(network lm.Network, spec lm.Spec, opts lm.Options) (*lm.Model, error) {
	spec.Cache = opts.Cache
	spec.Cache.DType = cmp.Or(opts.Cache.DType, cacheType(network, opts.Compile))
	if adaptable, ok := network.(adapt.Adaptable); ok && len(opts.Adapter.Weights) > 0 {
		if err := adaptable.Layout().Attach(opts.Adapter, nil); err != nil {
			return nil, err
		}
	}
	return lm.New(network, spec, opts.Compile...)
}

// cacheType is F16 if some weights have 16 bits or fewer, unless the options ask for full precision.
func cacheType(network lm.Network, opts []tenon.Option) tenon.DType {
	if tenon.Compile(network.Logits, opts...).Precision() == tenon.F32 {
		return tenon.F32
	}
	for _, t := range Slots(network) {
		if t.DType() == tenon.F16 || t.DType() == tenon.BF16 || t.Quantized() {
			return tenon.F16
		}
	}
	return tenon.F32
}
