// What the strict policy lets a tenant write. Nothing here runs code, names a file, chooses a tag or blocks the pipeline.

export interface Allowance {
  readonly parameters: readonly string[] | "any";
  readonly sections: readonly string[];
}

const words = (text: string): string[] => text.split(/\s+/).filter(Boolean);

function allow(parameters: string, sections = ""): Allowance {
  return { parameters: words(parameters), sections: words(sections) };
}

const TIME = "time_key time_type time_format keep_time_key localtime utc timezone";
const SEARCH_ENGINE = allow(
  `host hosts port scheme path user password ssl_verify ssl_version index_name type_name suppress_type_name
   logstash_format logstash_prefix logstash_prefix_separator logstash_dateformat include_timestamp include_tag_key
   tag_key time_key time_key_format id_key remove_keys pipeline write_operation request_timeout compression_level
   reload_connections reload_on_failure reconnect_on_error`,
  "buffer",
);

export const OUTPUTS = new Map<string, Allowance>([
  ["null", allow("")],
  ["relabel", allow("@label")],
  ["copy", allow("copy_mode deep_copy", "store")],
  ["roundrobin", allow("", "store")],
  ["share", allow("with_namespace")],
  ["retag", allow("capitalize_regex_backreference remove_tag_prefix", "rule")],
  [
    "forward",
    allow(
      `transport compress heartbeat_type heartbeat_interval keepalive keepalive_timeout send_timeout connect_timeout
       recover_wait hard_timeout require_ack_response ack_response_timeout expire_dns_cache time_as_integer
       tls_version tls_insecure_mode tls_verify_hostname tls_allow_self_signed_cert`,
      "server security buffer",
    ),
  ],
  [
    "http",
    allow(
      `endpoint http_method content_type json_array headers open_timeout read_timeout ssl_timeout tls_verify_mode
       tls_version error_response_as_unrecoverable retryable_response_codes`,
      "auth format inject buffer",
    ),
  ],
  ["elasticsearch", SEARCH_ENGINE],
  ["opensearch", SEARCH_ENGINE],
  [
    "loki",
    allow(
      "url username password tenant extra_labels line_format extract_kubernetes_labels remove_keys drop_single_key",
      "label buffer",
    ),
  ],
  [
    "kafka2",
    allow(
      `brokers default_topic topic_key message_key_key partition_key_key username password scram_mechanism
       sasl_over_ssl ssl_ca_certs_from_system required_acks ack_timeout compression_codec max_send_retries use_event_time`,
      "format inject buffer",
    ),
  ],
]);

export const FILTERS = new Map<string, Allowance>([
  ["grep", allow("", "regexp exclude and or")],
  [
    "parser",
    allow(
      `key_name reserve_data reserve_time remove_key_name_field replace_invalid_sequence inject_key_prefix
       hash_value_field emit_invalid_record_to_error`,
      "parse",
    ),
  ],
  ["record_transformer", allow("remove_keys keep_keys renew_record renew_time_key auto_typecast", "record")],
  [
    "concat",
    allow(
      `key separator n_lines multiline_start_regexp multiline_end_regexp continuous_line_regexp stream_identity_key
       flush_interval timeout_label use_first_timestamp`,
    ),
  ],
  [
    "detect_exceptions",
    allow("language languages multiline_flush_interval max_lines max_bytes message force_line_breaks"),
  ],
]);

export const INNER_SECTIONS = new Map<string, Allowance>([
  ["record", { parameters: "any", sections: [] }],
  ["label", { parameters: "any", sections: [] }],
  ["regexp", allow("key pattern")],
  ["exclude", allow("key pattern")],
  ["and", allow("", "regexp exclude")],
  ["or", allow("", "regexp exclude")],
  ["rule", allow("key pattern tag invert label")],
  ["server", allow("name host port weight standby shared_key username password")],
  ["security", allow("self_hostname shared_key")],
  ["auth", allow("username password")],
  ["inject", allow(`tag_key ${TIME}`)],
  ["format", allow("@type add_newline message_key fields delimiter label_delimiter")],
  [
    "parse",
    allow(`@type expression message_key keys delimiter label_delimiter types null_value_pattern null_empty_string
           message_format with_priority ${TIME}`),
  ],
  [
    "buffer",
    allow(
      `@type path timekey timekey_wait timekey_use_utc timekey_zone chunk_limit_size chunk_limit_records
       total_limit_size queue_limit_length compress flush_mode flush_interval flush_thread_count flush_at_shutdown
       overflow_action retry_type retry_wait retry_timeout retry_forever retry_max_times retry_max_interval
       disable_chunk_backup`,
    ),
  ],
]);

/** By section and parameter, where only some values will do. */
export const VALUES = new Map([
  ["buffer @type", words("memory file")],
  ["buffer overflow_action", words("throw_exception drop_oldest_chunk")],
  ["format @type", words("json ltsv csv tsv single_value msgpack out_file")],
  ["parse @type", words("json regexp none logfmt ltsv csv tsv syslog nginx apache2 apache_error")],
]);

/** The outputs that connect to loopback unless they are given one of these. */
export const NEEDED_DESTINATIONS = new Map([
  ["elasticsearch", words("host hosts")],
  ["opensearch", words("host hosts")],
  ["kafka2", words("brokers")],
]);

/** The parameters that say where an output connects. */
export const DESTINATIONS: ReadonlySet<string> = new Set(words("host hosts endpoint url brokers"));
