// Package pool shares long-lived connections, one for each [Key].
//
// Connections are shared, not checked out: any number of callers may hold a
// [Lease] on one. A connection enters the pool when its [Source] has dialled it,
// and leaves for a [Reason]. It then drains: it is closed when its last lease is
// released, or after [Options].Drain at the latest.
//
//	dialling ──▶ pooled ──▶ draining ──▶ closed
//
// Each close runs on a goroutine of its own, so a slow one delays no other, and
// no caller but those who ask to wait for it. An idle connection costs no goroutine.
package pool
