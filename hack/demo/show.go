package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// maxRequests is well above the sample's limit.
const maxRequests = 20

// show sends requests until one is refused, waits as it is told to, and is let in again.
func show(ctx context.Context, url string) error {
	retryAfter, err := exhaust(ctx, url)
	if err != nil {
		return err
	}
	fmt.Printf("\nWaiting %s, as Retry-After says.\n\n", retryAfter)
	if err := sleep(ctx, retryAfter); err != nil {
		return err
	}
	status, _, err := get(ctx, url)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("the request after Retry-After got %d", status)
	}
	return err
}

func exhaust(ctx context.Context, url string) (retryAfter time.Duration, err error) {
	for range maxRequests {
		status, headers, err := get(ctx, url)
		if err != nil {
			return 0, err
		}
		if status == http.StatusTooManyRequests {
			return time.ParseDuration(headers.Get("Retry-After") + "s")
		}
	}
	return 0, errors.New("no request was refused")
}

// get prints one line for a request that passes, and the whole answer for one that does not.
func get(ctx context.Context, url string) (int, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusOK {
		fmt.Printf("GET /  %s  X-RateLimit-Remaining: %s\n", response.Status, response.Header.Get("X-RateLimit-Remaining"))
	} else {
		fmt.Printf("GET /  %s\n", response.Status)
		printRefusal(response.Header, string(body))
	}
	return response.StatusCode, response.Header, err
}

func printRefusal(headers http.Header, body string) {
	const indent = "       "
	for _, name := range []string{"Retry-After", "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Content-Type"} {
		fmt.Printf("%s%s: %s\n", indent, name, headers.Get(name))
	}
	fmt.Println(indent + strings.TrimSpace(body))
}
