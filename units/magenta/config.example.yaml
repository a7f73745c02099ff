## Every setting of a Magenta agent, with its default. Lines that start with one # are settings.
## Copy those you want to change, with their sections, to config.yaml in the agent's home
## (`magenta config get home`). Later places win: what the plans saved, config.yaml, config.local.yaml,
## the secret store, the environment. A name in capitals is a key's environment variable.
## Secrets are better kept in the secret store: `director secret set magenta-letta-api-key`.

# name:                         # as the memory record knows it; by default, INSTANCE
# keychain_account:             # KEYCHAIN_ACCOUNT; by default, your login name
# mind: letta                   # MAGENTA_MIND: letta or ollama
# autonomy: review              # AUTONOMY: review holds every draft for you; auto, only the risky ones

# letta:
#   api_key:                    # LETTA_API_KEY
#   agent_id:                   # LETTA_AGENT_ID; by default, the agent that the plan created
#   base_url:                   # LETTA_BASE_URL; by default, Letta Cloud
#   timeout: 600

# ollama:
#   host: 127.0.0.1:11434       # OLLAMA_HOST
#   model: qwen3.6-coder-64k
#   timeout: 600

# bluesky:
#   enabled:                    # BLUESKY: on or off; by default, on when there is a username
#   username:                   # BSKY_USERNAME
#   password:                   # BSKY_PASSWORD: an app password
#   pds_uri: https://bsky.social    # PDS_URI
#   plc_uri: https://plc.directory  # where other people's servers are looked up
#   timeout: 30

# x:
#   enabled: off                # X
#   api_key:                    # X_API_KEY
#   api_secret:                 # X_API_SECRET
#   access_token:               # X_ACCESS_TOKEN
#   access_token_secret:        # X_ACCESS_TOKEN_SECRET
#   base_url: https://api.x.com # X_BASE_URL
#   timeout: 30
#   poll_seconds: 60            # the least time between reads of the mentions

# elevenlabs:
#   api_key:                    # ELEVENLABS_API_KEY
#   voice_id:                   # ELEVENLABS_VOICE_ID
#   max_audio_seconds: 59       # ELEVENLABS_MAX_AUDIO_SECONDS
#   base_url: https://api.elevenlabs.io  # ELEVENLABS_BASE_URL

# relay_audio:
#   url:                        # RELAY_AUDIO_URL
#   token:                      # RELAY_AUDIO_TOKEN

## The memory record.
# memory:
#   enabled: off                # MEMORY
#   url: http://127.0.0.1:8000
#   key:                        # MEMORY_KEY
#   ingest_key:                 # MEMORY_INGEST_KEY

## Use of the model in any 24 hours. Chat and the pilot bridge are never stopped, and take no turn of
## the first two; their calls and tokens are counted.
# budget:
#   daily_wakes: 60             # turns for everything but mentions and replies
#   daily_mentions: 200
#   daily_model_calls:          # by default, no limit
#   daily_tokens:               # likewise; those read and those written
#   backoff_seconds: 60         # the wait after a second failure in a row; it then doubles
#   max_backoff_seconds: 1800

## Notifications go to the secret notify-url.
# notify:
#   down_after_seconds: 900     # how long a service is down before you are told

## Successful calls of a tool in one turn, such as `bsky_get_thread: 3`.
# tool_caps:

# flow:
#   page_size: 20
#   overlap_seconds: 600        # how far each poll reads back past the last
#   first_look_seconds: 259200  # the first poll takes up nothing older
#   unaddressed_lapse_seconds: 86400  # when a follow or quote that is still pending is let go
#   thread_depth: 6
#   thread_parents: 3
#   max_candidates: 3
#   tool_steps: 1               # rounds of tools that the model may ask for on Ollama, before it must answer
#   max_attempts: 3             # turns that the model may fail on one notification
#   mentions_per_wake: 3
#   public_blocks: [persona, zeitgeist]  # the memory blocks that a turn which reads strangers sees
#   fallbacks:                  # for figures that the model leaves out; "addressed" is a mention or reply
#     confidence: 0.7
#     salience: {addressed: 0.7, follow: 0.45, repost: 0.3, like: 0.25, other: 0.1}
#     delta_u_addressed: 0.2
#     delta_u_other: 0.05
#     cost_text: 0.1
#     cost_other: 0.02
#     voi_without_thread: 0.1
#   optionality_weight: 0.5     # J = delta_u + voi + this × optionality − cost − risk − fatigue
#   min_score: 0
#   stop_below_salience: 0.35
#   queue_below_salience: 0.7
#   archive_from_salience: 0.45
#   core_memory_from_salience: 0.7
#   commitment_phrases: [I will, I'll, will link, writing up, I promise, as promised]
#   commitment_lapse_seconds: 604800
#   queue_batch: 3              # drafts that `magenta queue` looks at
#   unchanged_polls: 3          # after this many, `magenta autonomy` acts with at most the next chance
#   unchanged_action_chance: 0.2

# preflight:
#   max_snapshot_age_seconds: 300
#   min_confidence: 0.55
#   max_graphemes: 300
#   max_thread_posts: 25
#   blocked_phrases: []         # whole words, in any case
#   human_risk_flags: [harassment, personal_data, political, escalation, high]
#   duplicate_text_seconds: 7200
#   duplicate_target_seconds: 86400
#   cooldown_seconds: 30        # after any commit
#   burst_commits: 5            # this many within the window start the cooldown; answers aren't counted
#   burst_window_seconds: 3600
#   burst_cooldown_seconds: 10800
#   thread_actions: 3           # likewise, within one thread
#   thread_window_seconds: 1800
#   thread_cooldown_seconds: 3600
#   daily_replies_per_thread: 8
#   daily_replies_per_person: 12

# interoception:
#   tick_interval: 60
#   stuck_after_seconds: 21600  # when the stale signal counts a draft or a promise as stuck
#   recheck_facts_after_seconds: 604800  # and an unchanged memory block as old
#   idle_backoff_seconds: 28800 # boredom's wait after a wake that made nothing; it then doubles
#   max_idle_backoff_seconds: 86400
#   purge_every_wakes: 6        # of maintenance and stale; deletes old aborted drafts
#   purge_after_seconds: 86400
#   boosts:
#     period_seconds: 60        # a boost is what is added in this long
#     max_gap_seconds: 300      # a longer gap between ticks, such as a sleep, counts as this long
#     by_hand: 0.3
#     context_above: 0.5        # maintenance: slope × (usage − above); it compacts only above this
#     context_slope: 0.5
#     context_high_above: 0.7
#     context_high: 0.2
#     per_error: 0.1            # anxiety
#     errors_max: 0.4
#     error_window_seconds: 3600
#     idle_after_seconds: 7200  # boredom, by the time since a commit
#     idle: 0.1
#     very_idle_after_seconds: 14400
#     very_idle: 0.3
#     drift_above: 0.3          # drift: slope × the relative change in the length of its writing
#     drift_slope: 0.3
#     drift_window_seconds: 21600
#     drift_min_outputs: 3
#     anomaly: 0.3              # uncanny: when an hour's notifications or errors reach the count,
#     anomaly_min_count: 20     # and pass the ratio times the past week's hourly mean
#     anomaly_ratio: 5
## Pressure builds at accumulation_rate a second once base_interval_seconds have passed since the signal
## fired, and falls at decay_rate after it fires. It fires at emit_threshold, or at max_interval_seconds
## whatever its pressure (null: never), and not within its cooldown. The highest priority wins a tick.
#   signals:
#     social:
#       {base_interval_seconds: 1200, accumulation_rate: 0.0008, decay_rate: 0.02, emit_threshold: 0.7,
#        priority: 7, max_interval_seconds: 7200, cooldown_seconds: null,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     curiosity:
#       {base_interval_seconds: 3600, accumulation_rate: 0.0003, decay_rate: 0.015, emit_threshold: 0.6,
#        priority: 4, max_interval_seconds: 14400, cooldown_seconds: null,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     maintenance:
#       {base_interval_seconds: 10800, accumulation_rate: 0.0001, decay_rate: 0.02, emit_threshold: 0.75,
#        priority: 6, max_interval_seconds: null, cooldown_seconds: 900,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     boredom:
#       {base_interval_seconds: 14400, accumulation_rate: 0.0002, decay_rate: 0.01, emit_threshold: 0.8,
#        priority: 2, max_interval_seconds: 21600, cooldown_seconds: 1800,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     anxiety:
#       {base_interval_seconds: 21600, accumulation_rate: 0.0001, decay_rate: 0.03, emit_threshold: 0.8,
#        priority: 8, max_interval_seconds: null, cooldown_seconds: 180,
#        cooldown_waived_at: 1, max_pressure: 1.5, jitter_factor: 0.15}
#     drift:
#       {base_interval_seconds: 21600, accumulation_rate: 0.0001, decay_rate: 0.005, emit_threshold: 0.7,
#        priority: 3, max_interval_seconds: 43200, cooldown_seconds: null,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     stale:
#       {base_interval_seconds: 7200, accumulation_rate: 0.0002, decay_rate: 0.01, emit_threshold: 0.6,
#        priority: 4, max_interval_seconds: 28800, cooldown_seconds: null,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     uncanny:
#       {base_interval_seconds: 3600, accumulation_rate: 0, decay_rate: 0.1, emit_threshold: 0.7,
#        priority: 9, max_interval_seconds: null, cooldown_seconds: 600,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
#     quiet:
#       {base_interval_seconds: 0, accumulation_rate: 0, decay_rate: 0.0001, emit_threshold: 0.9,
#        priority: 10, max_interval_seconds: null, cooldown_seconds: null,
#        cooldown_waived_at: null, max_pressure: 1.5, jitter_factor: 0.15}
