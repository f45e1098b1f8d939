//! Which topics are copied, and how their targets come about.

mod a_deleted_target_topic_is_not_created_again;
mod a_missing_topic_is_created_like_its_source;
mod new_topics_and_partitions_are_followed;
mod only_selected_topics_are_copied;
