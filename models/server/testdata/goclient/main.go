// Command goclient calls a server through OpenAI's Go client, and prints what it got as JSON, as client.py does.
// It is a module of its own so that Tenon's users do not depend on the client.
//
//	go run . URL KEY RECORDING
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func refusal[T any](_ T, err error) []any {
	e, ok := errors.AsType[*openai.Error](err)
	if !ok {
		panic(err)
	}
	return []any{e.StatusCode, e.Code, e.Param}
}

var (
	ctx    = context.Background()
	client openai.Client
	got    = object{}

	schema = object{
		"type": "object", "properties": object{"city": object{"enum": []string{"Oslo"}}},
		"required": []string{"city"}, "additionalProperties": false,
	}
)

func main() {
	client = openai.NewClient(option.WithBaseURL(os.Args[1]), option.WithAPIKey(os.Args[2]), option.WithMaxRetries(0))
	chat()
	callTools()
	others()
	must(0, json.NewEncoder(os.Stdout).Encode(got))
}

func question(tokens int64) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: "decoder", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")},
		MaxCompletionTokens: openai.Int(tokens), Temperature: openai.Float(0),
	}
}

func streamed(p openai.ChatCompletionNewParams) (all openai.ChatCompletionAccumulator) {
	p.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(ctx, p)
	for stream.Next() {
		if !all.AddChunk(stream.Current()) {
			panic("a chunk does not belong with the others")
		}
	}
	return must(all, stream.Err())
}

func chat() {
	p := question(8)
	p.Logprobs, p.TopLogprobs, p.N = openai.Bool(true), openai.Int(2), openai.Int(2)
	for name, answer := range map[string]openai.ChatCompletion{
		"chat": *must(client.Chat.Completions.New(ctx, p)), "streamed": streamed(p).ChatCompletion,
	} {
		c := answer.Choices[1]
		got[name] = []any{c.Message.Content, c.FinishReason, answer.Usage.CompletionTokens, len(c.Logprobs.Content)}
	}
	p = question(100)
	p.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
		JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "place", Schema: schema, Strict: openai.Bool(true)},
	}
	got["schema"] = json.RawMessage(must(client.Chat.Completions.New(ctx, p)).Choices[0].Message.Content)
}

func callTools() {
	p := question(200)
	p.Tools = append(p.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
		Name: "weather", Parameters: schema, Strict: openai.Bool(true),
	}))
	p.ToolChoice.OfAuto = openai.String("required")
	choice := streamed(p).Choices[0]
	call := choice.Message.ToolCalls[0]
	got["tool"] = []any{call.Function.Name, json.RawMessage(call.Function.Arguments), choice.FinishReason}
	p.Messages = append(p.Messages, choice.Message.ToParam(), openai.ToolMessage("Rain", call.ID))
	p.ToolChoice.OfAuto, p.MaxCompletionTokens = openai.String("auto"), openai.Int(1)
	got["after the tool"] = must(client.Chat.Completions.New(ctx, p)).Choices[0].Message.Role
}

func others() {
	got["completion"] = must(client.Completions.New(ctx, openai.CompletionNewParams{
		Model: "decoder", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("Hello")},
	})).Choices[0].Text
	got["embedding"] = must(client.Embeddings.New(ctx, openai.EmbeddingNewParams{
		Model: "embedder", Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"", "a"}},
	})).Data[1].Embedding
	got["transcript"] = must(client.Audio.Transcriptions.New(ctx, openai.AudioTranscriptionNewParams{
		Model: "speech", File: must(os.Open(os.Args[3])),
	})).Text
	var names []string
	for _, model := range must(client.Models.List(ctx)).Data {
		names = append(names, model.ID)
	}
	got["models"] = names
	got["no model"] = refusal(client.Models.Get(ctx, "some/other"))
	got["wrong key"] = refusal(client.Models.List(ctx, option.WithAPIKey("wrong")))
}
