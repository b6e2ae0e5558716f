package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/server"
)

func Example() {
	const key = "secret"
	model, err := models.Load(context.Background(), "../bert/testdata/base", models.Options{})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := server.New(map[string]*models.Model{"small": model}, server.Options{APIKey: key})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/ai/", http.StripPrefix("/ai", handler))

	request := httptest.NewRequest(http.MethodPost, "/ai/v1/embeddings", strings.NewReader(`{"input": "A fox."}`))
	request.Header.Set("Authorization", "Bearer "+key)
	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, request)
	fmt.Println(answer.Code)
	// Output: 200
}
