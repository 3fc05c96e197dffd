package pool_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolberth/toolberth/pool"
)

type session struct{ number int }

func (s *session) Close() error {
	fmt.Println("closed session", s.number)
	return nil
}

func Example() {
	ctx := context.Background()
	sessions := pool.New[*session](pool.Options{})
	key := pool.Key{Tenant: "acme", Server: "files"}
	dials := 0
	source := pool.Source[*session]{Dial: func(context.Context) (*session, error) {
		dials++
		return &session{number: dials}, nil
	}}

	call, err := sessions.Get(ctx, key, source)
	if err != nil {
		log.Fatal(err)
	}

	// A replacement serves new callers, while the call finishes where it began.
	replacement, err := sessions.Replace(ctx, key, source)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("new calls use session", replacement.Conn().number)
	fmt.Println("the old call uses session", call.Conn().number)
	fmt.Printf("%+v\n", sessions.Stats())
	replacement.Release()
	call.Release()

	if err := sessions.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// new calls use session 2
	// the old call uses session 1
	// {Opened:2 Closed:0 Size:1 Draining:1}
	// closed session 1
	// closed session 2
}
