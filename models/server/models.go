package server

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/models"
)

// served is a model under its name. Its Tasks are only those that have a path.
type served struct {
	models.Model
	name string
}

func newServed(name string, model *models.Model) (*served, error) {
	if model == nil || name == "" || !utf8.ValidString(name) {
		return nil, errors.New("a model cannot be nil, and needs a name in UTF-8")
	}
	m := &served{*model, name}
	m.Tasks = nil
	switch {
	case m.Language != nil:
		if _, err := m.Language.Tokenizer(); err != nil {
			return nil, err
		}
		if _, err := m.Language.Defaults(); err != nil {
			return nil, err
		}
		m.Tasks = []string{"generate"}
	case m.Text != nil:
		m.Text = m.Text.WithSharedBatches()
		m.Tasks = slices.DeleteFunc(m.Text.Tasks(), func(task string) bool { return task != "embed" && task != "rerank" })
	case m.Speech != nil:
		m.Tasks = []string{"transcribe"}
	case m.Vision != nil && m.Vision.ReadsText():
		m.Tasks = []string{"embed"}
	}
	if len(m.Tasks) == 0 {
		const kinds = "only decoders, Whisper and models that embed or rerank texts can be served: %w"
		return nil, fmt.Errorf(kinds, errors.ErrUnsupported)
	}
	return m, nil
}

func (h *Handler) names() []string { return slices.Sorted(maps.Keys(h.models)) }

func (h *Handler) named(name string) (*served, error) {
	m, known := h.models[name]
	if !known {
		e := refuse(http.StatusNotFound, "model_not_found", "there is no model %.200q, only %q", name, h.names())
		e.param = "model"
		return nil, e
	}
	return m, nil
}

// modelFor finds a request's model. The name may be left out if only one model can do the task.
func (h *Handler) modelFor(task, name string) (*served, error) {
	able := slices.DeleteFunc(h.names(), func(name string) bool { return !slices.Contains(h.models[name].Tasks, task) })
	if name == "" {
		if len(able) != 1 {
			return nil, badField("model", "is missing; those that can %s are %q", task, able)
		}
		name = able[0]
	}
	m, err := h.named(name)
	if err == nil && !slices.Contains(able, name) {
		return nil, badField("model", "%q cannot %s, only %s", name, task, strings.Join(m.Tasks, " and "))
	}
	return m, err
}

func (h *Handler) describe(m *served) object {
	return object{"id": m.name, "object": "model", "created": h.created, "owned_by": "tenon", "tasks": m.Tasks}
}

func (h *Handler) listModels(x *exchange) error {
	var list []object
	for _, name := range h.names() {
		list = append(list, h.describe(h.models[name]))
	}
	return x.sendJSON(object{"object": "list", "data": list})
}

func (h *Handler) showModel(x *exchange) error {
	m, err := h.named(strings.TrimPrefix(x.r.URL.Path, modelPath))
	if err != nil {
		return err
	}
	return x.sendJSON(h.describe(m))
}
