package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/e2e/attempt"
)

// command is the probe as a program in a command's sandbox:
//
//	probe get URL [HEADER...]
//	probe ATTEMPT TARGET...
func command(args []string) {
	if args[0] != "get" {
		fmt.Print(attempt.Report(args...))
		return
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, args[1], nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, header := range args[2:] {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status)
	_ = response.Header.Write(os.Stdout)
	_, _ = io.Copy(os.Stdout, response.Body)
}
