"""Speech: ElevenLabs, and a relay that makes and delivers audio itself."""
