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

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/tokenizer/internal/jinja"
)

// A ChatTemplate lays out a conversation as the text that a model was trained on, as transformers'
// apply_chat_template does. It is safe for use by many goroutines at once.
//
// A template that takes too many steps, nests too deeply or needs too much memory gives an error.
type ChatTemplate struct {
	template *jinja.Template
	source   string
	tokens   map[string]string
}

// ChatOptions adjust [Tokenizer.EncodeChat] and [ChatTemplate.Render].
type ChatOptions struct {
	// AddGenerationPrompt ends the text with the opening of the assistant's turn.
	AddGenerationPrompt bool

	// Tools are offered to the model. Their names, descriptions and schemas are encoded as text.
	Tools []Tool

	// Variables are further values for the template, such as Qwen 3's enable_thinking:
	// bools, ints, float64s, strings, and slices and maps of them. A map's keys are seen in sorted order.
	// Their strings are encoded as text, as messages are, unless the variable is named like bos_token.
	Variables map[string]any
}

// ErrNoChatTemplate is the error for a model that has no chat template, as base models do not.
var ErrNoChatTemplate = errors.New("the model has no chat template")

// maxTemplateLen bounds what parsing takes.
const maxTemplateLen = 128 << 10

// ParseChatTemplate compiles a Jinja template. Its tokens, which may be nil,
// are the special tokens that it names, such as "bos_token".
func ParseChatTemplate(source string, tokens map[string]string) (c *ChatTemplate, err error) {
	if source == "" {
		return nil, chatError(errors.New("it is empty"))
	}
	if len(source) > maxTemplateLen {
		return nil, chatError(fmt.Errorf("it has %d bytes, and the limit is %d", len(source), maxTemplateLen))
	}
	template, err := jinja.Parse(source)
	if err != nil {
		return nil, chatError(err)
	}
	return &ChatTemplate{template, source, maps.Clone(tokens)}, nil
}

// Source returns the text of the template.
func (c *ChatTemplate) Source() string { return c.source }

func chatError(err error) error { return fmt.Errorf("tokenizer: chat template: %w", err) }

// LoadChatTemplate reads the template in a model's folder: chat_template.jinja if it is there,
// and otherwise the default one in tokenizer_config.json, which also gives the special tokens.
func LoadChatTemplate(folder string) (*ChatTemplate, error) {
	if _, err := os.Stat(folder); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	var config map[string]json.RawMessage
	if err := readIfPresent(filepath.Join(folder, "tokenizer_config.json"), &config); err != nil {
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
		if token, ok := readToken(raw); ok && strings.HasSuffix(key, "_token") {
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

// Render returns the text for messages, to be read or logged. For a model's input use [Tokenizer.EncodeChat]:
// in a string, a special token that was typed in a message cannot be told from one that the template wrote.
func (c *ChatTemplate) Render(messages []Message, opts ChatOptions) (text string, err error) {
	pieces, err := c.render(messages, opts)
	return joinPieces(pieces), err
}

func joinPieces(pieces []jinja.Piece) string {
	var joined strings.Builder
	for _, piece := range pieces {
		joined.WriteString(piece.Text)
	}
	return joined.String()
}

func (c *ChatTemplate) render(messages []Message, opts ChatOptions) ([]jinja.Piece, error) {
	if len(messages) == 0 {
		return nil, chatError(errors.New("there are no messages"))
	}
	variables := map[string]any{"tools": nil, "documents": nil}
	for name, token := range c.tokens {
		variables[name] = jinja.Trusted(token)
	}
	for name, value := range opts.Variables {
		if token, ok := value.(string); ok && strings.HasSuffix(name, "_token") {
			value = jinja.Trusted(token)
		}
		variables[name] = value
	}
	turns, err := c.turns(messages)
	if err != nil {
		return nil, chatError(err)
	}
	if len(opts.Tools) > 0 {
		tools, err := toolList(opts.Tools)
		if err != nil {
			return nil, chatError(err)
		}
		variables["tools"] = tools
		if strings.Contains(c.source, "message['tools']") {
			turns, err = withToolsInSystem(turns, messages[0].Role, tools)
		}
		if err != nil {
			return nil, chatError(err)
		}
	}
	variables["messages"] = turns
	variables["add_generation_prompt"] = opts.AddGenerationPrompt
	pieces, err := c.template.Render(variables)
	if err != nil {
		return nil, chatError(err)
	}
	return pieces, nil
}

func readIfPresent(path string, into any) error {
	if err := textfile.ReadJSON(path, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
