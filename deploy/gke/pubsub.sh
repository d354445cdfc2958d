#!/usr/bin/env bash
# usage: pubsub.sh PROJECT CLUSTER https://HOST
# Sends a GKE cluster's audit log to auditsift by Pub/Sub push. HOST is a proxy in
# front of auditsift, since Pub/Sub needs HTTPS.
set -euo pipefail
project=${1:?PROJECT} cluster=${2:?CLUSTER} endpoint=${3:?https://HOST}
name="auditsift-$cluster"

gcloud pubsub topics create "$name" --project "$project"

# By default it waits 10 s for an answer, retries at once, and deletes a
# subscription that has been idle for 31 days.
gcloud pubsub subscriptions create "$name" --project "$project" --topic "$name" \
	--push-endpoint "$endpoint/v1/ingest/$cluster" \
	--ack-deadline 60 --min-retry-delay 10s --max-retry-delay 600s \
	--message-retention-duration 7d --expiration-period never

gcloud logging sinks create "$name" "pubsub.googleapis.com/projects/$project/topics/$name" --project "$project" \
	--log-filter "resource.type=\"k8s_cluster\" AND resource.labels.cluster_name=\"$cluster\" AND protoPayload.serviceName=\"k8s.io\""

gcloud pubsub topics add-iam-policy-binding "$name" --project "$project" --role roles/pubsub.publisher \
	--member "$(gcloud logging sinks describe "$name" --project "$project" --format 'value(writerIdentity)')"
