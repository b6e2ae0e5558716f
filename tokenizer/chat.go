package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/tenon-ml/tenon/internal/textfile"
)

// A ChatTemplate lays out a conversation as the text that a model was trained on, as transformers'
// apply_chat_template does. It is safe for use by many goroutines at once.
type ChatTemplate struct {
	template *jinja.Template
	tokens   map[string]string
}

// A Message is one turn of a conversation.
type Message struct {
	Role    string // such as "system", "user" or "assistant"
	Content string
}

// ChatOptions adjust [ChatTemplate.Render].
type ChatOptions struct {
	// AddGenerationPrompt ends the text with the opening of the assistant's turn.
	AddGenerationPrompt bool

	// Variables are further values for the template, such as Qwen 3's enable_thinking:
	// bools, ints, float64s, strings, and slices and maps of them. A map's keys are seen in sorted order.
	Variables map[string]any
}

// ErrNoChatTemplate is the error for a model that has no chat template, as base models do not.
var ErrNoChatTemplate = errors.New("the model has no chat template")

// ParseChatTemplate compiles a Jinja template. Its tokens, which may be nil,
// are the special tokens that it names, such as "bos_token".
func ParseChatTemplate(source string, tokens map[string]string) (c *ChatTemplate, err error) {
	defer reportChatError(&err)
	if source == "" {
		return nil, errors.New("it is empty")
	}
	prepared, err := prepareJinja(source)
	if err != nil {
		return nil, err
	}
	template, err := jinja.Compile(prepared)
	if err != nil {
		return nil, err
	}
	return &ChatTemplate{template, maps.Clone(tokens)}, nil
}

// reportChatError labels an error, and makes one of a panic that a template causes in the library.
func reportChatError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("tokenizer: chat template: %w", *err)
	}
}

// LoadChatTemplate reads the template in a model's folder: chat_template.jinja if it is there,
// and otherwise the default one in tokenizer_config.json, which also gives the special tokens.
func LoadChatTemplate(folder string) (*ChatTemplate, error) {
	if _, err := os.Stat(folder); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	var config map[string]json.RawMessage
	err := textfile.ReadJSON(filepath.Join(folder, "tokenizer_config.json"), &config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	source, err := textfile.ReadText(filepath.Join(folder, "chat_template.jinja"))
	if errors.Is(err, fs.ErrNotExist) {
		source, err = defaultTemplate(config["chat_template"])
	}
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %s: %w", folder, err)
	}
	return ParseChatTemplate(source, specialTokens(config))
}

// defaultTemplate reads a template, or a list of named ones.
func defaultTemplate(raw json.RawMessage) (string, error) {
	if isAbsent(raw) {
		return "", ErrNoChatTemplate
	}
	var source string
	if json.Unmarshal(raw, &source) == nil {
		return source, nil
	}
	var list []struct{ Name, Template string }
	if json.Unmarshal(raw, &list) != nil {
		return "", errors.New("chat_template is neither a string nor a list of named templates")
	}
	for _, entry := range list {
		if entry.Name == "default" {
			return entry.Template, nil
		}
	}
	return "", errors.New(`chat_template lists no template named "default"`)
}

// specialTokens collects settings such as bos_token, each a string or an added token.
func specialTokens(config map[string]json.RawMessage) map[string]string {
	tokens := map[string]string{}
	for key, raw := range config {
		var token addedToken
		if !strings.HasSuffix(key, "_token") || isAbsent(raw) {
			continue
		}
		if json.Unmarshal(raw, &token.Content) == nil || json.Unmarshal(raw, &token) == nil {
			tokens[key] = token.Content
		}
	}
	return tokens
}

// ChatTemplateFromGGUF returns the template in the metadata of a GGUF file, as package gguf gives it.
func ChatTemplateFromGGUF(metadata map[string]any) (*ChatTemplate, error) {
	r := &ggufReader{metadata: metadata}
	source := ggufValue(r, "tokenizer.chat_template", "")
	tokens := map[string]string{}
	for name, key := range map[string]string{"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"} {
		if id := r.specialID(key); id != noToken {
			tokens[name+"_token"] = r.tokens()[id]
		}
	}
	if r.err != nil {
		return nil, fmt.Errorf("tokenizer: %w", r.err)
	}
	if source == "" {
		return nil, fmt.Errorf("tokenizer: %w", ErrNoChatTemplate)
	}
	return ParseChatTemplate(source, tokens)
}

// Render returns the text for messages. It has the special tokens that the model needs,
// so encode it with [EncodeOptions.OmitSpecial]. A message is data, and is never run as a
// template; but a special token written in one is encoded as that token, as in transformers.
func (c *ChatTemplate) Render(messages []Message, opts ChatOptions) (text string, err error) {
	defer reportChatError(&err)
	if len(messages) == 0 {
		return "", errors.New("there are no messages")
	}
	values := map[string]jinja.Value{"tools": jinja.None(), "documents": jinja.None()}
	for name, token := range c.tokens {
		values[name] = jinja.NewString(token)
	}
	for name, value := range opts.Variables {
		if values[name] = jinja.FromGoValue(value); values[name].IsUndefined() {
			return "", fmt.Errorf("variable %s is a %T, which a template cannot read", name, value)
		}
	}
	turns := make([]jinja.Value, len(messages))
	for i, message := range messages {
		turns[i] = jinja.NewDict()
		turns[i].AsDict().Set("role", jinja.NewString(message.Role))
		turns[i].AsDict().Set("content", jinja.NewString(message.Content))
	}
	values["messages"] = jinja.NewList(turns)
	values["add_generation_prompt"] = jinja.NewBool(opts.AddGenerationPrompt)
	addJinjaLimits(values)
	return c.template.RenderValues(values)
}
