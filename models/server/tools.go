package server

import (
	"encoding/json"

	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// toolUse is a chat's tools, and what it asks of them.
type toolUse struct {
	tools            []tokenizer.Tool
	choice           lm.ToolChoice
	chosen           string // the one that must be called
	parallel, strict bool
}

var toolChoices = map[string]lm.ToolChoice{
	"auto": lm.ToolChoiceAuto, "required": lm.ToolChoiceRequired, "none": lm.ToolChoiceNone,
}

func (u *toolUse) readTool(name string, value json.RawMessage) error {
	var tool tokenizer.Tool
	var strict bool
	err := fields{
		"type": only(`"function"`),
		"function": fields{
			"name": &tool.Name, "description": &tool.Description, "parameters": &tool.Parameters, "strict": &strict,
		},
	}.read(name, value)
	if err == nil && tool.Name == "" {
		return badField(name+".function.name", "is missing")
	}
	u.tools, u.strict = append(u.tools, tool), u.strict || strict
	return err
}

func (u *toolUse) readChoice(name string, value json.RawMessage) error {
	if isString(value) {
		var choice string
		err := oneOf(&choice, "auto", "required", "none")(name, value)
		u.choice = toolChoices[choice]
		return err
	}
	u.choice = lm.ToolChoiceRequired
	err := fields{"type": only(`"function"`), "function": fields{"name": &u.chosen}}.read(name, value)
	if err == nil && u.chosen == "" {
		return badField(name+".function.name", "is missing")
	}
	return err
}

// answerOptions leaves it to the model to refuse tools that it cannot call.
func (u *toolUse) answerOptions() lm.AnswerOptions {
	return lm.AnswerOptions{
		Tools: u.tools, ToolChoice: u.choice, ToolName: u.chosen, OneToolCall: !u.parallel, StrictTools: u.strict,
	}
}
